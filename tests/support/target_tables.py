"""The DSPs' rules as the manual shows them. To write those pages after a change:

PYTHONPATH=tests python -m support.target_tables
"""

import re
import textwrap

from dspsim.ops.table import BUILT_IN
from dspsim.targets.advice import worded
from dspsim.targets.operators import rules_of
from dspsim.targets.target import CORES
from support import ROOT

# For each page, its cores and the start of their tables' markers.
PAGES = {
    ROOT / "docs" / "hifi-tables.md": {"hifi4": ""},
    ROOT / "docs" / "other-dsps-tables.md": {"vision": "vision ", "fusion-g3": "fusion-g3 "},
}


def _table(header, rows):
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (header, ["---"] * len(header), *rows))


def _operators(rule):
    limits = [f"{word} {at[0]}.{at[1]}" for word, at in (("from", rule.since), ("up to", rule.until)) if at]
    if rule.since and rule.since == rule.until:
        limits = [f"only in {rule.since[0]}.{rule.since[1]}"]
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


def _families(cores):
    every = [rule for rules in cores for rule in (*rules.routes, *rules.defects, *rules.oddities)]
    groups = {group for rule in every for group in rule.operators}
    lines = []
    for group in sorted(groups, key=lambda group: group.title.lower()):
        names = ", ".join(f"`{name}`" for name, operator in BUILT_IN.items() if group.includes(operator))
        lines.append(textwrap.fill(f"- **{group.title}**: {names}", 120, subsequent_indent="  ") + "\n")
    return "".join(lines)


def _tables(rules):
    columns = ["Rule", "Families", "What happens", "Workaround"]
    return {
        "routes": _table(["Families", "If", "Runs on", "Rounding", "Label, at best"], map(_route, rules.routes)),
        "defects": _table(columns, [_rule(defect, defect.cause) for defect in rules.defects]),
        "oddities": _table(
            [*columns, "In `check`"], [[*_rule(oddity, oddity.effect), oddity.severity] for oddity in rules.oddities]
        ),
    }


def current_page(path):
    cores = {prefix: rules_of(CORES[name]) for name, prefix in PAGES[path].items()}
    parts = {prefix + name: text for prefix, rules in cores.items() for name, text in _tables(rules).items()}
    parts["families"] = _families(cores.values())
    page = path.read_text("utf-8")
    for name, text in parts.items():
        start, end = re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", page, re.DOTALL).span(1)
        page = f"{page[:start]}\n{text}\n{page[end:]}"
    return page


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(current_page(path), "utf-8", newline="\n")
