"""What the tables claim about each operator."""

import json
import re
import subprocess
import sys

import pytest

from dspsim.cli import main
from dspsim.targets.operators import operators_for
from dspsim.targets.stock import STOCK
from dspsim.targets.target import TARGETS
from support import MODELS, ROOT
from support.recorded_operators import recorded_operators

TABLES = {name: operators_for(target) for name, target in TARGETS.items()}


def test_only_an_operator_with_a_recording_of_its_release_is_labelled_recorded():
    covered = recorded_operators()
    for target, table in TABLES.items():
        claimed = {name for name, operator in table.items() if operator.label == "recorded"}
        assert claimed <= covered[TARGETS[target].release.version], target
        assert bool(claimed) == (target in ("generic", "reference", "onednn")), target


def test_the_c_library_makes_an_operator_approximate_on_every_target():
    assert {operator.label for table in TABLES.values() for operator in table.values() if operator.libm} == {
        "approximate"
    }


def test_every_operator_of_a_stock_build_is_known():
    assert {name for lists in STOCK.values() for names in lists.values() for name in names.split()} <= TABLES[
        "generic"
    ].keys()


@pytest.mark.parametrize("core", ["hifi4", "vision", "fusion-g3"])
def test_a_dsp_has_code_of_its_own_only_for_what_it_registers(core):
    ever_registered = {name for names in STOCK[core].values() for name in names.split()}
    if core == "vision":  # it has these kernels, but its list lacks them
        ever_registered |= {f"cadence::quantized_conv2d_{layout}.per_tensor_out" for layout in ("nchw", "nhwc")}
    assert all(
        "runs on the generic kernel" in operator.note
        for operator in TABLES[core].values()
        if operator.name not in ever_registered
    )


@pytest.mark.parametrize(
    ("name", "registering"),
    [
        ("executorch_prim::et_view.default", "generic reference hifi4 hifi4-single vision fusion-g3 onednn"),
        ("cadence::quantized_add.per_tensor_out", "generic onednn"),
        ("cadence::quantized_conv.out", "reference vision"),
        ("cadence::quantized_max_pool2d_nchw.out", "hifi4 hifi4-single"),
        ("cadence::quantized_softmax.per_tensor_out", ""),
    ],
)
def test_registration_follows_each_build(name, registering):
    assert [target for target, table in TABLES.items() if table[name].registered] == registering.split()


def test_ops_and_inspect_show_label_and_note(capsys):
    assert main(["ops", "--target", "hifi4", "quantized_conv2d_nchw.per"]) == 0
    assert "modelled  usually runs on the integer library; approximate if dilated" in capsys.readouterr().out
    assert main(["ops", "--target", "onednn", "--json", "quantized_max_pool2d_nchw"]) == 0
    (operator,) = json.loads(capsys.readouterr().out)["operators"]
    assert (operator["label"], operator["registered"], operator["note"]) == (
        "recorded",
        False,
        "runs on the generic kernel",
    )
    assert main(["inspect", str(MODELS / "wakeword_tcn.pte"), "--target", "hifi4"]) == 0
    shown = " ".join(capsys.readouterr().out.split())
    assert re.search("modelled; runs on the integer library: [^;]*quantized_conv1d_ncl.per_tensor_out", shown)
    assert (
        "modelled; runs on the generic kernel; not in the stock build: cadence::quantized_add.per_tensor_out" in shown
    )


def test_generic_imports_no_other_target():
    code = f"import dspsim, sys; dspsim.load({str(MODELS / 'kws_dscnn.pte')!r}).load_method(); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert "dspsim.targets.operators" in modules
    assert [name for name in modules.split() if name.endswith(("targets.hifi", ".onednn", "targets.rules"))] == []
