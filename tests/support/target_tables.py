"""The HiFi tables as docs/arithmetic.md shows them. To write them there after a change:

PYTHONPATH=tests python -m support.target_tables
"""

import re

from dspsim.targets.hifi import DEFECTS, ODDITIES, ROWS
from support import ROOT

PAGE = ROOT / "docs" / "arithmetic.md"


def _operators(patterns):
    return ", ".join(f"`{pattern}`" for pattern in patterns)


def _table(header, rows):
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (header, ["---"] * len(header), *rows))


def _rules(entries):
    rows = []
    for rule, operators, _, cause, way_around, _ in entries:
        words = (text.replace("*", "\\*").replace("_dilated_", "`_dilated_`") for text in (cause, way_around))
        rows.append([f"`{rule}`", _operators(operators), *words])
    return _table(["Rule", "Operators", "What happens", "Way around"], rows)


def current_page():
    rows = [
        [_operators(row.operators), row.when, row.runs, row.rounding and f"`{row.rounding}`", row.label or "modelled"]
        for row in ROWS
    ]
    tables = {
        "rows": _table(["Operators", "If", "Runs on", "Rounding", "Label, at best"], rows),
        "defects": _rules(DEFECTS),
        "oddities": _rules(ODDITIES),
    }
    page = PAGE.read_text()
    for name, table in tables.items():
        start, end = re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", page, re.DOTALL).span(1)
        page = f"{page[:start]}\n{table}\n{page[end:]}"
    return page


if __name__ == "__main__":
    PAGE.write_text(current_page())
