"""Dumps that were printed as text, as terminals and editors save them."""

import pytest

import dspsim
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
