import re

import numpy as np
import pytest

import dspsim
from support import ROOT
from support.target_tables import PAGES, current_page


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_lists_the_tables_as_they_are(page):
    assert page.read_text("utf-8") == current_page(page), "run: PYTHONPATH=tests python -m support.target_tables"


def test_the_worked_tie_is_what_each_target_computes():
    header, _, *rows = (
        re.search(r"^\| Sum \|.*?\n\n", (ROOT / "docs" / "arithmetic.md").read_text("utf-8"), re.DOTALL | re.MULTILINE)[
            0
        ]
        .strip()
        .split("\n")
    )
    table = np.array([row.strip("|").split("|") for row in rows], float)
    arguments = table[:, :1].astype(np.int8), np.int8([[1]]), np.int32([0]), 0, 0, 2**30, -1, -5
    targets = re.findall(r"`(.+?)`", header)
    found = [dspsim.call("cadence::quantized_linear.per_tensor_out", *arguments, target=name) for name in targets]
    assert np.hstack(found).tolist() == table[:, 2:].tolist()
