"""The operator table as a value."""

import gc
import pickle
import subprocess
import sys
import weakref
from dataclasses import replace

import pytest

from dspsim.ops.registry import op, operators_of
from dspsim.ops.table import BUILT_IN, OperatorTable
from dspsim.runtime.context import KernelRuntimeContext
from dspsim.runtime.tensor import Tensor
from dspsim.targets.operators import operators_for
from dspsim.targets.target import TARGETS
from support import ROOT
from support.operator_index import INDEX, current_index, declarations

RELU = "cadence::quantized_relu.out"


@op("acme::nothing.out")
def nothing(ctx: KernelRuntimeContext, *, out: Tensor) -> None:
    pass


def test_the_index_is_current():
    assert INDEX.read_text("utf-8") == current_index(), "run: PYTHONPATH=tests python -m support.operator_index"


def test_no_name_is_declared_twice():
    assert sorted(name for names in declarations().values() for name in names) == list(BUILT_IN)


def test_a_declaration_changes_no_table():
    table = OperatorTable(operators_of(nothing))
    assert set(table) - set(BUILT_IN) == {"acme::nothing.out"}
    assert len(table) == len(BUILT_IN) + 1
    assert "acme::nothing.out" not in OperatorTable()


def test_a_table_can_be_pickled():
    assert pickle.loads(pickle.dumps(BUILT_IN)) == BUILT_IN
    table = pickle.loads(pickle.dumps(OperatorTable(operators_of(nothing))))
    assert table["acme::nothing.out"].function is nothing
    assert table[RELU] is BUILT_IN[RELU]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", ["acme::quantized_relu.out", "cadence::quantized_relu6.out", RELU])
def test_an_added_operator_gets_no_rule_and_is_never_recorded(target, name):
    table = OperatorTable([replace(BUILT_IN[RELU], name=name)])
    added = operators_for(TARGETS[target], table)[name]
    assert (added.override, added.label) == (None, "modelled")


def test_nothing_keeps_an_added_operator_alive():
    def function(ctx: KernelRuntimeContext, *, out: Tensor) -> None:
        pass

    table = OperatorTable(operators_of(op("acme::brief.out")(function)))
    assert all(operators_for(target, table)["acme::brief.out"].function is function for target in TARGETS.values())
    reference = weakref.ref(function)
    table = function = None
    gc.collect()
    assert reference() is None


def test_a_lookup_imports_only_the_operators_module():
    code = (
        "import sys; from dspsim.ops.table import BUILT_IN; list(BUILT_IN); BUILT_IN.get('acme::absent.out');"
        "BUILT_IN['cadence::where_Scalar.out']; print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert [name for name in declarations() if f"dspsim.ops.{name}" in modules.split()] == ["cadence.where"]
