import numpy as np

import dspsim
from support import DATA, MODELS
from support.bits import assert_same_bits
from support.command_line import command

DEVICE = DATA / "device"


def test_a_program_can_be_edited_on_its_way(tmp_path):
    recorded, text = np.load(MODELS / "kws_dscnn.npz"), tmp_path / "kws.json"
    files = command("convert", MODELS / "kws_dscnn.pte", text, "--json").json["files"]
    assert files == [str(text), str(tmp_path / "kws.constants.npz")]
    body, _, rest = text.read_text("utf-8").partition('\n  ],\n  "outputs": [')
    last, _, rest = rest.partition("]")
    text.write_text(f'{body}, {{"op": "aten::neg.out", "self": {last}, "out": "y"}}], "outputs": ["y"]{rest}')
    assert command("convert", text, "-o", tmp_path / "kws.pte").status == 0
    [output] = dspsim.load(tmp_path / "kws.pte").load_method().execute([recorded["forward/0/input/0"]])
    assert_same_bits(output, -recorded["forward/0/output/0"])


def test_external_weights_are_taken_in(tmp_path):
    assert command("convert", DEVICE / "external.pte", tmp_path / "p.h", "--data", DEVICE / "external.ptd").status == 0
    recorded = np.load(DEVICE / "external.npz")
    assert_same_bits(dspsim.load(tmp_path / "p.h").load_method().execute([recorded["input"]])[0], recorded["output"])


def test_refusals_write_nothing(tmp_path):
    (own := tmp_path / "own.pte").write_bytes(original := (DEVICE / "mlp.bpte").read_bytes())
    for arguments, words in [
        ([], "name one file"),
        ([tmp_path / "p.txt"], "must end with"),
        ([own], "one of the files to read"),
    ]:
        outcome = command("convert", own, *arguments)
        assert outcome.status == 2 and words in outcome.err
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [original]
    assert "test set(s) are left out" in command("convert", own, tmp_path / "p.pte").err
