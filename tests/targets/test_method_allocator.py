"""The figures are what upstream's runtime used, built for 32 bits with 8-byte alignment of 64-bit numbers."""

import pytest

from dspsim.api.program import executable_of
from dspsim.targets.method_allocator import method_allocator_bytes
from dspsim.targets.releases import RELEASES
from support import DATA, MODELS

_RECORDED = DATA / "recorded" / "generic"
_EVERY_KIND = DATA / "formats" / "every_kind.v1.json"
_VERSIONS = [(0, 5)], [(1, 0)], [(1, 1), (1, 2), (1, 3), (1, 4)]
# For each of those, with a temporary allocator and without.
MEASURED = [
    (MODELS / "kws_dscnn.pte", "forward", (13778, 13810), (10368, 13818), (8696, 12146)),
    (_RECORDED / "dynamic_attention.pte", "forward", (1679, 1711), (1236, 1711), (1108, 1583)),
    (_RECORDED / "branch.pte", "forward", (1513, 1545), (1148, 1549), (1004, 1405)),
    (_RECORDED / "stateful.pte", "forward", (1034, 1066), (736, 1070), (652, 986)),
    (DATA / "exported" / "lists.pte", "forward", (1504, 1536), (1180, 1536), (1104, 1460)),
    (_EVERY_KIND, "forward", (2047, 2079), (1616, 2079), (1440, 1903)),
    (_EVERY_KIND, "literals", (472, 504), (464, 496), (392, 424)),
]


@pytest.mark.parametrize("row", MEASURED, ids=lambda row: f"{row[0].stem}-{row[1]}")
def test_it_equals_upstreams_runtime(row):
    path, method, *figures = row
    spec = executable_of(path).method(method)
    for versions, expected in zip(_VERSIONS, figures, strict=True):
        for version in versions:
            found = tuple(method_allocator_bytes(spec, RELEASES[version], temporary) for temporary in (True, False))
            assert found == expected, version
