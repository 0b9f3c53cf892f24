"""A user's project, laid out as the recipe of docs/testing.md says."""

import re
import shutil
import subprocess
import sys

import numpy as np

from support import MODELS, ROOT

NAMES = ("cifar_resnet8", "kws_dscnn")


def printed(language):
    (block,) = re.findall(f"^```{language}\n(.*?)^```", (ROOT / "docs" / "testing.md").read_text("utf-8"), re.M | re.S)
    return block


def lay_out(folder):
    """generic's outputs are upstream's, but for one bit of kws_dscnn's. hifi4's are pinned as the page describes."""
    (folder / "test_models.py").write_text(printed("python"))
    (folder / "tox.ini").write_text(printed("ini"))
    models = folder / "models"
    models.mkdir()
    for name in NAMES:
        program, given = (shutil.copy(MODELS / f"{name}{suffix}", models) for suffix in (".pte", ".input.npy"))
        output = np.load(MODELS / f"{name}.expected.npy")
        output.view(np.uint32).flat[3] ^= name == "kws_dscnn"
        np.save(models / f"{name}.generic.npy", output)
        pin = ["run", program, "-i", given, "--target", "hifi4", "-o", models / f"{name}.hifi4.npy"]
        subprocess.run([sys.executable, "-m", "dspsim", *pin], check=True, capture_output=True)
