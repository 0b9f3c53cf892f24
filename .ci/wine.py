"""Builds the Windows wheel, installs it in a Python for Windows, and runs the tests and conformance under Wine.

usage: wine.py FOLDER [PYTEST_ARGUMENT ...]    in the root of a checkout; FOLDER must not exist yet
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import toolchains


def install_dependencies(requirement: str, packages: Path, downloads: Path) -> None:
    """With this machine's pip, since files are slow under Wine. It overlooks that pytest needs colorama on Windows."""
    pip = [sys.executable, "-m", "pip", "-q"]
    for_windows = ["--platform", "win_amd64", "--python-version", toolchains.PYTHON, "--only-binary", ":all:"]
    subprocess.run([*pip, "download", *for_windows, "-d", downloads, requirement, "colorama"], check=True)
    others = [wheel for wheel in downloads.iterdir() if not wheel.name.startswith("dspsim")]
    subprocess.run([*pip, "install", *for_windows, "--no-deps", "--no-compile", "-t", packages, *others], check=True)


@contextmanager
def installed(wheel: Path, folder: Path, extras: str = "") -> Iterator[Path]:
    """Gives the folder of a new python.exe that has the wheel. Within the block, `wine` keeps its state in `folder`."""
    toolchains.require("wine")
    python = toolchains.install(folder / "python", "win-64", f"python={toolchains.PYTHON}")
    shutil.rmtree(python / "lib", ignore_errors=True)  # pip as for Linux, whose folder would clash with Lib
    os.environ["WINEPREFIX"], os.environ["WINEDEBUG"], os.environ["LC_ALL"] = str(folder / "wine"), "-all", "C.UTF-8"
    # No dialogs, and Microsoft's C library, which comes with that Python. Wine's own lacks functions that NumPy needs.
    os.environ["WINEDLLOVERRIDES"] = "mscoree,mshtml=;winedbg.exe=d;ucrtbase=n,b"

    install_dependencies(f"{wheel}{extras}", python / "Lib/site-packages", folder / "wheels")
    (pip,) = python.glob("Lib/ensurepip/_bundled/pip-*.whl")
    install = ["--isolated", "install", "-q", "--no-index", "--no-compile", "--no-warn-script-location"]
    try:
        # Wine 8 says that it is Windows 7 but has the pipes of later ones, and that hangs Python's process pools.
        subprocess.run(["wine", "winecfg", "-v", "win10"], check=True)
        subprocess.run(["wine", python / "python.exe", pip / "pip", *install, wheel.name], cwd=wheel.parent, check=True)
        yield python
    finally:
        subprocess.run(["wineserver", "--kill"])  # that of this WINEPREFIX alone


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    toolchains.require("wine")
    folder = Path(sys.argv[1]).absolute()
    folder.mkdir(parents=True)
    wheel = toolchains.cross_build(toolchains.windows(), folder / "dist")
    with installed(wheel, folder, "[test]") as python:
        return subprocess.run(["wine", python / "python.exe", ".ci/suite.py", *sys.argv[2:]]).returncode


if __name__ == "__main__":
    sys.exit(main())
