"""Dumps that were printed as text, as terminals and editors save them."""

import base64

import numpy as np
import pytest

import dspsim
from dspsim.formats.device.encoded import decoded
from support.faulty_device import DEVICE


def verify(debug_buffer):
    return dspsim.verify(DEVICE / "kws.bpte", etdump=DEVICE / "kws.same.etdp", debug_buffer=debug_buffer)


def in_hex():
    return (DEVICE / "kws.same.bin").read_bytes().hex("\n", -32)


def test_a_byte_order_mark_changes_nothing():
    verdict = verify(in_hex().encode("utf-8-sig"))
    assert verdict.ok and not verdict.partial


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_is_named_and_never_taken_for_raw_bytes(encoding, mark):
    with pytest.raises(dspsim.Error, match="the debug buffer is UTF-16 text; save it as UTF-8"):
        verify((mark + in_hex()).encode(encoding))
    dump = (mark + (DEVICE / "kws.same.etdp").read_bytes().hex()).encode(encoding)
    with pytest.raises(dspsim.Error, match="the ETDump is UTF-16 text"):
        dspsim.verify(DEVICE / "kws.bpte", etdump=dump, debug_buffer=DEVICE / "kws.same.bin")
    with pytest.raises(dspsim.Error, match="the dump of arena 1 is UTF-16 text"):
        dspsim.verify(DEVICE / "kws.bpte", arena={1: dump}, after=0)


@pytest.mark.parametrize("noise", [b"\0", b"\xfe"])
def test_line_noise_is_named_and_blames_no_instruction(noise):
    text = in_hex().encode()
    with pytest.raises(dspsim.Error, match="line 3 is neither hex nor base64"):
        verify(text[:140] + noise + text[140:])


@pytest.mark.parametrize(
    "damaged",
    [
        lambda text: text[:140] + "g" + text[141:],
        lambda text: text[:130] + "done\n" + text[130:],
        lambda text: text[:130] + "0x0000803f 0x0000803f\n" + text[130:],
    ],
)
def test_damaged_hex_is_not_taken_for_base64(damaged):
    with pytest.raises(dspsim.Error, match="looks like hex, but line 3 "):
        verify(damaged(in_hex()).encode())


def test_hex_words_are_refused_since_they_do_not_show_the_order_of_their_bytes():
    words = np.fromfile(DEVICE / "kws.same.bin", "<u4")
    with pytest.raises(dspsim.Error, match="line 1 does not have just two digits for each byte"):
        verify("\n".join(f"{word:#010x}" for word in words).encode())


def test_base64_of_mostly_zeros_is_not_taken_for_hex():
    data = bytes(3000) + bytes(range(90))
    assert decoded(base64.b64encode(data), "the dump") == data
