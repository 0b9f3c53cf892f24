"""HiFi's rules as docs/hifi-tables.md shows them. To write that page after a change:

PYTHONPATH=tests python -m support.target_tables
"""

import re
import textwrap

from dspsim.ops.table import BUILT_IN
from dspsim.targets.advice import worded
from dspsim.targets.hifi import RULES
from support import ROOT

PAGE = ROOT / "docs" / "hifi-tables.md"


def _table(header, rows):
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (header, ["---"] * len(header), *rows))


def _operators(rule):
    limits = [f"{word} {at[0]}.{at[1]}" for word, at in (("from", rule.since), ("up to", rule.until)) if at]
    titles = ", ".join(group.title for group in rule.operators)
    return f"{titles} ({' '.join(limits)})" if limits else titles


def _route(route):
    rounding = f"`{route.rounding}`" if route.rounding else ""
    when = route.when.words if route.when else ""
    return [_operators(route), when, route.runs.title, rounding, route.label or "modelled"]


def _rule(rule, what_happens):
    words = (
        text.replace("*", "\\*").replace("_dilated_", "`_dilated_`") for text in (what_happens, worded(rule.workaround))
    )
    return [f"`{rule.name}`", _operators(rule), *words]


def _families():
    groups = {group for rule in (*RULES.routes, *RULES.defects, *RULES.oddities) for group in rule.operators}
    lines = []
    for group in sorted(groups, key=lambda group: group.title.lower()):
        names = ", ".join(f"`{name}`" for name, operator in BUILT_IN.items() if group.includes(operator))
        lines.append(textwrap.fill(f"- **{group.title}**: {names}", 120, subsequent_indent="  ") + "\n")
    return "".join(lines)


def current_page():
    columns = ["Rule", "Families", "What happens", "Workaround"]
    parts = {
        "routes": _table(["Families", "If", "Runs on", "Rounding", "Label, at best"], map(_route, RULES.routes)),
        "defects": _table(columns, [_rule(defect, defect.cause) for defect in RULES.defects]),
        "oddities": _table(
            [*columns, "In `check`"], [[*_rule(oddity, oddity.effect), oddity.severity] for oddity in RULES.oddities]
        ),
        "families": _families(),
    }
    page = PAGE.read_text()
    for name, text in parts.items():
        start, end = re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", page, re.DOTALL).span(1)
        page = f"{page[:start]}\n{text}\n{page[end:]}"
    return page


if __name__ == "__main__":
    PAGE.write_text(current_page())
