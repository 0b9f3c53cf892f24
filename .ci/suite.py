"""Runs the tests, then conformance, on the installed dspsim. One environment of tox.ini is one call of this.

usage: suite.py [PYTEST_ARGUMENT ...]    in the root of a checkout
"""

import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np

import dspsim
from dspsim.kernels.isa import current_isa

CONFORMANCE = Path("../shared/conformance.py")
NETWORKS = Path("../shared/corpus/models")
# Without the variable, `python -m` and `python -c` would import the checkout's dspsim, in subprocesses too.
ENVIRONMENT = os.environ | {"PYTHONSAFEPATH": "1"}


def python(*arguments: str | Path) -> int:
    return subprocess.run([sys.executable, *arguments], env=ENVIRONMENT).returncode


def networks_fail() -> bool:
    """Conformance may skip a difference on another C library. No network may need that."""
    done = subprocess.run([sys.executable, CONFORMANCE, NETWORKS], env=ENVIRONMENT, stdout=subprocess.PIPE, text=True)
    print(f"conformance of networks, of which none may be skipped: {done.stdout}", end="")
    return not done.stdout.endswith(" 0 failed, 0 skipped\n") or done.returncode != 0


def main() -> int:
    if not Path(dspsim.__file__).resolve().is_relative_to(Path(sys.prefix).resolve()):
        sys.exit(f"cannot run: dspsim comes from {dspsim.__file__}, which is outside this environment")
    try:
        isa = current_isa()
    except dspsim.Error as error:
        sys.exit(f"cannot run: {error}")
    print(f"Python {platform.python_version()}, NumPy {np.__version__}, {platform.machine()}, {isa.name}", flush=True)

    failed = python("-m", "pytest", "-q", "-p", "no:cacheprovider", *sys.argv[1:])
    if not CONFORMANCE.exists():
        print(f"conformance: NOT RUN, because there is no {CONFORMANCE}")
        return failed
    failed |= networks_fail()
    print("conformance of the rest: ", end="", flush=True)
    rest = [folder for folder in sorted(NETWORKS.parent.iterdir()) if folder.is_dir() and folder != NETWORKS]
    return python(CONFORMANCE, *rest) or failed


if __name__ == "__main__":
    sys.exit(main())
