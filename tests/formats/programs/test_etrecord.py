"""Source lines, from an ETRecord and from the stack traces in a .pte."""

import hashlib
import io
import json
import pickle
import subprocess
import sys
from zipfile import ZipFile

import numpy as np
import pytest

import dspsim
from dspsim.errors import Source
from dspsim.formats.programs.stack_traces import parse_frames, source_of
from support import DATA
from support.command_line import command

FOLDER = DATA / "etrecord"
NAMES = ["gated_default_stack_v16", "keyword_default_v16", "keyword_opt1_stack_v14"]
PROGRAM, RECORD = FOLDER / "keyword_default_v16.pte", FOLDER / "keyword_default_v16.etrecord"
GRAPH = "edge_dialect_exported_program/forward"


def sources(*arguments):
    return [item["source"] for item in command("inspect", *arguments, "--json").json["methods"][0]["instructions"]]


def edited(member, edit, record=RECORD):
    stream = io.BytesIO()
    with ZipFile(record) as old, ZipFile(stream, "w") as new:
        for name in old.namelist():
            new.writestr(name, edit(old.read(name)) if name == member else old.read(name))
    return stream.getvalue()


@pytest.mark.parametrize(("name", "with_record"), [*((n, True) for n in NAMES), (NAMES[0], False), (NAMES[2], False)])
def test_each_instruction_has_the_line_that_upstream_reads(name, with_record):
    found = sources(FOLDER / f"{name}.pte", *(["--etrecord", FOLDER / f"{name}.etrecord"] if with_record else []))
    expected = json.loads((FOLDER / f"{name}.sources.json").read_text("utf-8"))["instructions"]
    lines = {item["instruction"]: item["lines"][-1] for item in expected if item["lines"]}
    assert {at: source["line"] for at, source in enumerate(found) if source} == lines


def test_a_fused_operator_is_named_by_the_marked_calls():
    found = sources(PROGRAM, "--etrecord", RECORD)
    code = "x = torch.relu(self.depthwise(x))"
    assert found[5] == {"file": "/opt/models/keyword_net.py", "line": 14, "code": code, "module": "blocks.depthwise"}
    assert [found[at]["module"] for at in (1, 2, 6, 19)] == ["stem", "", "blocks", "head"]
    assert set(sources(PROGRAM)) == {None}


@pytest.mark.parametrize(
    ("code", "marks", "module"),
    [
        ("y = self.a(x) + self.b(x)", "    ^^^^^^^^^^^^^^^^^^^^^", ""),
        ("y = self.a(x) + self.b(x)", "                ~~~~~~^^^", "b"),
        ("y = f(self.layers[2](x))", "      ^^^^^^^^^^^^^^^^^^", "layers.2"),
        ("return self.head(x)", "", "head"),
        ("y = f(self.a(x))", "", ""),
    ],
)
def test_the_module_of_a_line(code, marks, module):
    trace = f'  File "C:\\m\\net.py", line 3, in forward\n    {code}\n    {marks}\n'
    trace += '  File "C:\\v\\Lib\\site-packages\\torch\\nn\\linear.py", line 9, in forward\n    return F.linear(x)\n'
    assert source_of(parse_frames(trace)) == Source("C:\\m\\net.py", 3, code, module)


@pytest.mark.parametrize(("name", "other"), [(a, b) for a in NAMES for b in NAMES if a != b])
def test_the_etrecord_of_another_program_is_refused(name, other):
    with pytest.raises(dspsim.Error, match="is the ETRecord of another program"):
        dspsim.load(FOLDER / f"{name}.pte", etrecord=FOLDER / f"{other}.etrecord")


def test_the_etrecord_of_another_calibration_is_refused():
    record = edited(GRAPH, lambda text: text.replace(b"2097589504", b"2000000000"))
    with pytest.raises(dspsim.Error, match="instruction 2 has other scales"):
        dspsim.load(PROGRAM, etrecord=record)


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (b"", "is empty"),
        (PROGRAM.read_bytes(), "is not an ETRecord"),
        ((DATA / "requantize.npz").read_bytes(), "but no ETRecord"),
        (RECORD.read_bytes()[:2000], "truncated or damaged"),
        (edited(GRAPH, lambda text: b"[" * 100_000), "truncated or damaged"),
        (edited(GRAPH, lambda text: text.replace(b'"stack_trace": "', b'"stack_trace": 1, "_": "')), "damaged"),
        (edited("debug_handle_map", lambda text: b"[1]"), "truncated or damaged"),
        (edited("debug_handle_map", lambda text: b"{}"), "maps no instruction"),
    ],
    ids=range(8),
)
def test_a_bad_etrecord_names_the_cause(record, cause):
    with pytest.raises(dspsim.Error, match=cause):
        dspsim.load(PROGRAM, etrecord=record)


def test_the_size_of_a_member_is_limited(monkeypatch):
    monkeypatch.setenv("DSPSIM_MAX_ETRECORD_BYTES", "1000")
    with pytest.raises(dspsim.Error, match="DSPSIM_MAX_ETRECORD_BYTES"):
        dspsim.load(PROGRAM, etrecord=RECORD)


def test_reports_and_pages_show_the_line_as_text(tmp_path):
    record, page = tmp_path / "etrecord.bin", tmp_path / "page.html"
    record.write_bytes(edited(GRAPH, lambda text: text.replace(b"(x))", rb"(x)) # <b>\u001b[2J")))
    for arguments in (["inspect"], ["profile", "--runs", 1], ["diff", "--against", "hifi4", "--all", "--html", page]):
        printed = command(arguments[0], PROGRAM, "--etrecord", record, *arguments[1:]).out
        assert "keyword_net.py:26 in stem: x = torch.relu(self.stem(x)) # <b>\\x1b[2J" in printed
        assert "\x1b[2J" not in printed
    assert "self.stem(x)) # &lt;b&gt;\\x1b[2J" in page.read_text("utf-8") and "# <b>" not in page.read_text("utf-8")


def test_reduce_and_golden_name_the_line(tmp_path):
    record, options = tmp_path / "etrecord.bin", [PROGRAM, "--etrecord", tmp_path / "etrecord.bin"]
    record.write_bytes(edited(GRAPH, lambda text: text.replace(b"keyword_net.py", b"a*b.py")))
    case = ["reduce", *options, "--instruction", 2, "-o", tmp_path / "case.json"]
    assert "a*b.py:26: x = " in command(*case).out and command(*case, "--json").json["source"]["line"] == 26
    assert command("golden", *options, "-o", tmp_path / "golden.h").status == 0
    assert ", a_b.py:26 */" in (tmp_path / "golden.h").read_text("utf-8")


def test_verdicts_and_findings_show_themselves_in_a_notebook():
    data = (FOLDER / "keyword_opt1_stack_v14.pte").read_bytes()
    verdict = dspsim.diff(data, [np.ones(dspsim.inspect(data).methods[0]["inputs"][0]["shape"], "f")], against="hifi4")
    assert verdict._repr_html_().startswith("<iframe sandbox") and hashlib.sha256(data).hexdigest() in verdict.to_html()
    shown = dspsim.check(data.replace(b"aten::mean", b"aten::m<b>"))._repr_html_()
    assert "keyword_net.py:28" in shown and "m&lt;b&gt;" in shown and "<b>" not in shown


def test_an_error_and_a_finding_show_the_line():
    data = (FOLDER / "keyword_opt1_stack_v14.pte").read_bytes().replace(b"aten::mean", b"aten::mien")
    findings = dspsim.check(pickle.loads(pickle.dumps(dspsim.load(data))))
    assert "keyword_net.py:28: x = x.mean(dim=(2, 3))" in str(findings)
    assert [item["source"]["line"] for item in findings.to_dict()["findings"] if item["instruction"] == 12] == [28]
    with pytest.raises(dspsim.Error, match=r"keyword_net\.py:28: x = x\.mean"):
        dspsim.load(data).load_method()


def test_torch_is_not_imported():
    code = f"import dspsim, sys; dspsim.load({str(PROGRAM)!r}, etrecord={str(RECORD)!r}); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
