"""The pytest half of the recipe in docs/testing.md. recipe_with_tox.py runs all of it."""

import os
import subprocess
import sys

from support import recipe


def test_the_recipe_fails_just_the_model_and_target_with_a_wrong_bit(tmp_path):
    recipe.lay_out(tmp_path)

    def report(target):
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest"]
        environment = os.environ | {"TARGET": target}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout

    generic = report("generic")
    assert "1 failed, 1 passed" in generic
    assert "FAILED test_models.py::test_bit_exact[models/kws_dscnn.pte]" in generic.replace("\\\\", "/")  # for Windows
    assert "2 passed" in report("hifi4")
