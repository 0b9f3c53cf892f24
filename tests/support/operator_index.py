"""Which module declares each operator. To write dspsim/ops/index.py after adding or moving one:

PYTHONPATH=tests python -m support.operator_index
"""

import importlib
import textwrap

from dspsim.ops.registry import declared_in
from support import ROOT

FOLDER = ROOT / "dspsim" / "ops"
INDEX = FOLDER / "index.py"
_OPENING = '''\
"""The operators that each module declares, so that a program imports only the modules that it needs.

tests/support/operator_index.py writes this file.
"""

MODULES = {
'''


def declarations():
    """By module, the names of its operators."""
    modules = [f"{path.parent.name}.{path.stem}" for path in sorted(FOLDER.glob("*/*.py")) if path.stem != "__init__"]
    found = {module: declared_in(importlib.import_module(f"dspsim.ops.{module}")) for module in modules}
    return {module: sorted(operator.name for operator in operators) for module, operators in found.items() if operators}


def current_index():
    entries = []
    for module, names in declarations().items():
        wrapped = textwrap.indent(textwrap.fill(" ".join(names), 112), " " * 8)
        entries.append(f'    "{module}": """\n{wrapped}\n    """,\n')
    return _OPENING + "".join(entries) + "}\n"


if __name__ == "__main__":
    INDEX.write_text(current_index(), "utf-8", newline="\n")
