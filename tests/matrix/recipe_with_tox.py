"""The whole recipe of docs/testing.md, as printed. It downloads packages, so only `tox -e recipe` runs it."""

import os
import re
import subprocess

from support import recipe


def test_tox_fails_just_the_target_with_a_wrong_bit(tmp_path):
    recipe.lay_out(tmp_path)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TOX_")}
    environment["DSPSIM"] = os.environ["TOX_PACKAGE"]
    command = ["sh", "-ec", recipe.printed("sh")]
    report = subprocess.run(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True).stdout
    results = dict(re.findall(r"^  (py\S+): (\w+)", report, re.M))
    expected = {"py311-generic": "FAIL", "py311-hifi4": "OK", "py313-generic": "FAIL", "py313-hifi4": "OK"}
    assert results == expected, report
    assert report.count("1 failed, 1 passed") == report.count("2 passed") == 2
