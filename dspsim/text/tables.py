"""Tables as lines of text. A cell may come from a user's file, so control characters are escaped."""

from collections.abc import Container, Iterable, Sequence

from dspsim.errors import printable

SOURCE = "source"  # the heading of a last column of source lines, which is left out if none is known


def table_lines(header: Sequence[str], rows: Iterable[Sequence[object]], numeric: Container[str] = ()) -> list[str]:
    """Plain aligned columns, never wrapped or cut, so that they can be searched.

    Columns of integers, and those named in `numeric`, align to the right.
    """
    body = list(rows)
    if header and header[-1] == SOURCE and not any(row[-1] for row in body):
        header, body = header[:-1], [row[:-1] for row in body]
    cells = [[printable(str(cell)).replace("\n", "\\n") for cell in row] for row in (header, *body)]
    widths = [min(max(map(len, column)), 80) for column in zip(*cells, strict=True)]
    right = [name in numeric or any(type(row[column]) is int for row in body) for column, name in enumerate(header)]
    padded = ([c.rjust(w) if r else c.ljust(w) for c, w, r in zip(row, widths, right, strict=True)] for row in cells)
    return ["  ".join(row).rstrip() for row in padded]
