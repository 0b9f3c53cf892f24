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


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_changes_nothing(encoding):
    verdict = verify(in_hex().encode(encoding))
    assert verdict.ok and not verdict.partial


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
