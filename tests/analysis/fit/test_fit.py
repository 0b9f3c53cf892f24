import hashlib
import json

import numpy as np
import pytest

import dspsim
from dspsim.program.records import DelegateCall, MethodSpec, ProgramSpec
from support import DATA, MODELS
from support.command_line import command
from support.sequences import ACCUMULATOR, document, loaded, op, refusal, saved
from support.target_calls import conv

KWS = MODELS / "kws_dscnn.pte"
DEVICE = DATA / "device"
RECORDED = DATA / "recorded"


def test_the_totals_and_the_exit_status():
    found = command("fit", KWS, "--json").json
    assert found["flash_bytes"] == KWS.stat().st_size == sum(found["flash"].values())
    assert found["ram"] == {"arenas": 40000, "unplanned": 0, "method_allocator": 12146, "temporary": 0}
    flash, ram = found["flash_bytes"], found["ram_bytes"]
    assert ram == 52146 and found["ram_is_complete"]
    for limits, status, word in [
        ([], 0, "NEEDS"),
        (["--flash", flash, "--ram", hex(ram)], 0, "FITS:"),
        (["--flash", flash - 1, "--ram", "1M"], 1, "OVERFLOWS:"),
        (["--flash", "1.5 MiB", "--ram", ram - 1], 1, "OVERFLOWS:"),
        (["--ram", 0], 1, "OVERFLOWS:"),
    ]:
        outcome = command("fit", KWS, *limits)
        assert (outcome.status, outcome.out.split()[0]) == (status, word)


def test_weights_past_the_flash_do_not_fit_however_small_the_arena(tmp_path):
    np.save(tmp_path / "w.npy", np.zeros((3000, 1000), np.float32))
    steps = [op("aten::linear.out", "y", input="x", weight="w")]
    path = saved(tmp_path / "s.json", document(steps, {"x": "float32[1, 1000]"}, constants={"w": {"file": "w.npy"}}))
    assert command("check", path, "--budget", "8M").status == 0
    outcome = command("fit", path, "--flash", "8M", "--json")
    assert (outcome.status, outcome.json["flash"]["constants"], outcome.json["macs"]) == (1, 12_000_000, 3_000_000)


@pytest.mark.parametrize("limit", ["-5", "lots", "2=64K", "", -1, 1.5, True])
def test_a_limit_that_is_no_size(limit):
    assert "ram must be a number of bytes" in refusal(dspsim.fit, KWS, ram=limit).message


def test_flash_is_the_pte_in_any_container_and_its_external_weights():
    size = (DEVICE / "mlp.pte").stat().st_size
    assert [dspsim.fit(DEVICE / name).flash_bytes for name in ("mlp.bpte", "mlp_pte.h")] == [size, size]
    program, weights = DEVICE / "external.pte", DEVICE / "external.ptd"
    whole, alone = dspsim.fit(dspsim.load(program, weights)), dspsim.fit(program)
    assert whole.flash_bytes == program.stat().st_size + weights.stat().st_size
    assert 0 < alone.flash.external < whole.flash.external and ".ptd file, which was not given" in str(alone)
    assert alone.macs == whole.macs


def test_ram_that_is_not_known_is_never_called_enough():
    report = dspsim.fit(KWS, ram="1M", target="hifi4")
    assert report.ok and not report.ram_is_complete and report.ram.temporary == 8016 + 4112
    assert str(report).startswith("FITS as far as counted") and "at least 64,274 bytes of RAM" in str(report)
    custom = dspsim.fit(DATA / "exported" / "custom_operator.pte", ram="1M")
    assert (custom.layers[3].macs, custom.layers[3].temporary_bytes, custom.ram_is_complete) == (None, None, False)
    assert "acme::pcen.out" in custom.unregistered and "the MACs of instruction 3" in str(custom)


def test_a_kernel_of_the_users_is_not_taken_for_the_targets():
    program = dspsim.load(KWS, kernels={"cadence::quantized_conv2d_nchw.per_tensor_out": lambda *arguments: None})
    report = dspsim.fit(program, target="hifi4")
    assert (report.layers[1].runs_on, report.ram.temporary, report.ram_is_complete) == (None, 0, False)


def test_a_delegate_is_refused():
    program = dspsim.Program(ProgramSpec([MethodSpec("m", [], (), (), [DelegateCall("Xnnpack")], (0,))]))
    assert "delegates to the back end 'Xnnpack'" in refusal(dspsim.fit, program).message


def test_buffers_outside_the_plan_count():
    inputs = {"x": {"dtype": "int16", "shape": [50], "planned": False}}
    view = op("executorch_prim::et_view.default", "row", self="x", size=[1, 50])
    assert dspsim.fit(loaded(document([view], inputs))).ram.unplanned == 100


def test_the_stock_runners_pool():
    assert "Enlarge method_allocator_pool" in str(dspsim.fit(MODELS / "transformer_encoder.pte"))  # 18,832 bytes
    assert "Enlarge" not in str(dspsim.fit(KWS))


@pytest.mark.parametrize(
    ("name", "macs"),
    [
        ("tasnet", 397488),
        ("super_resolution", 1013760),
        ("gesture_gru", 31104),
        ("inception", 1089040),
        ("mixer", 282240),
        ("small_wavenet", 207000),
    ],
)
def test_macs_equal_pytorchs_count(name, macs):
    """From `FlopCounterMode` on the float network."""
    assert dspsim.fit(RECORDED / "networks" / "generic" / f"{name}.pte").macs == macs


def test_macs_do_not_depend_on_the_layout():
    assert dspsim.fit(KWS).macs == dspsim.fit(RECORDED / "generic" / "kws_dscnn_opt3.pte").macs
    for name in ("conv2d_nchw", "conv2d_nhwc"):
        assert dspsim.fit(conv(name, groups=4).program()[0]).macs == (2 * 8 * 7 * 9) * (2 * 3)


def test_a_transposed_convolution_counts_at_its_input():
    window = {"stride": [2], "padding": [0], "dilation": [1], "output_padding": [0], "groups": 1, "bias": None}
    steps = [op("aten::convolution.out", "y", input="x", weight="w", transposed=True, **window)]
    program = loaded(document(steps, {"x": "float32[1, 4, 10]", "w": "float32[4, 6, 3]"}))
    assert dspsim.fit(program).macs == 10 * 4 * 6 * 3


def test_the_share_on_plain_loops():
    report = dspsim.fit(MODELS / "wakeword_tcn.pte", target="hifi4")
    plain = [layer.site.instruction for layer in report.layers if layer.macs and not layer.on_library]
    assert plain == [3, 7, 11] and report.plain_macs == 3 * 48 * 100 * 5  # the depthwise layers
    assert report.plain_share == report.plain_macs / report.macs and "(5.2%) run in plain loops" in str(report)
    assert dspsim.fit(MODELS / "wakeword_tcn.pte").plain_share == 1


def test_operators_are_those_of_all_methods():
    def method(name, dtype):
        return {"inputs": {"x": f"{dtype}[2]"}, "instructions": [op(name, "y", self="x")]}

    methods = {"forward": method("aten::neg.out", "int8"), "b": method("aten::neg.out", "float32")}
    report = dspsim.fit(loaded({"version": 1, "methods": methods | {"c": method("aten::abs.out", "int32")}}))
    assert report.operators == {"aten::abs.out": ["int32"], "aten::neg.out": ["float32", "int8"]}
    assert "other method that is loaded: 'b' and 'c'" in str(report)


def live_bytes(written):
    return dspsim.fit(loaded(written)).arenas[0].live_bytes


def test_bytes_are_in_use_until_their_last_read_through_any_view():
    steps = [
        op("aten::neg.out", "a", self="x"),
        op("executorch_prim::et_view.default", "view", self="a", size=[1, 16]),
        op("aten::sum.IntList_out", "b", self="x", dim=[0]),
        op("aten::neg.out", "c", self="b"),
        op("aten::add.out", "y", self="view", other="c"),
    ]
    assert live_bytes(document(steps, {"x": "float32[16]"})) == [128, 128, 132, 72, 132]


def test_state_is_always_in_use():
    report = dspsim.fit(loaded(ACCUMULATOR))
    assert (report.state_bytes, report.arenas[0].live_bytes) == (8, [24, 16])
    assert dspsim.fit(RECORDED / "generic" / "branch.pte").state_bytes == 0


def test_what_a_loop_reads_outlasts_it():
    steps = [
        {"label": "again"},
        op("aten::sum.IntList_out", "total", self="x", dim=[0]),
        op("aten::gt.Scalar_out", "done", self="total", other=0),
        {"jump": "again", "unless": "done"},
    ]
    assert live_bytes(document(steps, {"x": "float32[16]"}, ["total"])) == [68, 69, 69]


def test_the_page(tmp_path):
    program, page = DATA / "etrecord" / "keyword_opt1_stack_v14.pte", tmp_path / "fit.html"
    assert command("fit", program, "--target", "hifi4", "--ram", "1K", "--html", page).status == 1
    html = page.read_text("utf-8")
    assert program.name in html and hashlib.sha256(program.read_bytes()).hexdigest() in html and "on hifi4" in html
    assert "keyword_net.py:26" in html and "<script" not in html
    assert all(f'aria-label="{chart}' in html for chart in ("Arena 1", "Constants", "Results", "Temporary", "MACs"))
    assert dspsim.fit(program)._repr_html_().startswith("<iframe sandbox")


def test_a_name_stays_text_and_an_input_is_not_overwritten(tmp_path):
    written = document([{"op": "my::<b>\x1b[2J\nFORGED", "args": ["x", "x"]}], {"x": "int8[2]"}, ["x"])
    path = saved(tmp_path / "s.json", written)
    text = command("fit", path, "--all", "--html", tmp_path / "p.html").out
    assert "\x1b" not in text and "\nFORGED" not in text and "my::<b>" not in (tmp_path / "p.html").read_text("utf-8")
    assert command("fit", path, "--html", path).status == 2 and json.loads(path.read_text("utf-8")) == written
