"""A program as a C header in memory."""

from dspsim.formats.programs.c_header import c_header_pieces


def write_c_header(program):
    return b"".join(c_header_pieces([program]))
