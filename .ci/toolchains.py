"""Compilers and Pythons from conda-forge, with which one x86-64 Linux machine builds wheels for other systems.

usage: toolchains.py FOLDER    builds a wheel there, with the compiler that the environment's variables name
"""

import fcntl
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

TOOLS = Path("build/tools").absolute()
PYTHON = "3.11"  # the oldest, whose stable ABI the wheels use
# The parts of MinGW-w64 that are linked into the Windows modules, by their packages' names.
LINKED = {"mingw-w64-runtime": "mingw-w64-ucrt-x86_64-crt-git", "winpthreads": "mingw-w64-ucrt-x86_64-winpthreads-git"}


def require(program: str) -> None:
    if not shutil.which(program):
        sys.exit(f"cannot run: {program} is not installed; see docs/testing.md")


def install(folder: Path, platform: str, *packages: str) -> Path:
    require("micromamba")
    command = ["micromamba", "create", "-qy", "-p", folder, "--platform", platform, "-c", "conda-forge", *packages]
    subprocess.run(command, check=True)
    return folder


def kept(name: str, platform: str, *packages: str) -> Path:
    """Installed once, and again if that was cut short or other packages are wanted. Other callers wait meanwhile."""
    TOOLS.mkdir(parents=True, exist_ok=True)
    folder = TOOLS / name
    with open(TOOLS / f"{name}.txt", "a+") as note:
        fcntl.flock(note, fcntl.LOCK_EX)
        note.seek(0)
        if not (folder.exists() and note.read() == repr(packages)):
            note.truncate(0)
            shutil.rmtree(folder, ignore_errors=True)
            install(folder, platform, *packages)
            note.write(repr(packages))
    return folder


def settings(platform: str, compiler: list[str | Path], headers: Path, *link_flags: str) -> dict[str, str]:
    """The variables that make setuptools build for `platform`, with none of this Python's own flags."""
    command = [*map(str, compiler)]
    return {
        "_PYTHON_HOST_PLATFORM": platform,
        "CC": shlex.join(command),
        "CFLAGS": shlex.join(["-Wall", "-Werror", "-DNDEBUG", f"-I{headers}"]),
        "LDSHARED": shlex.join([*command, "-shared", *link_flags]),
    }


def old_glibc() -> Path:
    return kept("linux", "linux-64", "gcc_impl_linux-64=15", "sysroot_linux-64=2.17", f"python={PYTHON}")


def linux() -> dict[str, str]:
    compiler, headers = old_glibc() / "bin/x86_64-conda-linux-gnu-gcc", old_glibc() / f"include/python{PYTHON}"
    return settings("linux-x86_64", [compiler], headers, "-pthread", "-s")


def mingw() -> Path:
    return kept("mingw", "linux-64", "gcc_impl_win-64=15")


def mingw_notice(package: str) -> bytes:
    """A package's licence is not installed with it, but stays in micromamba's cache."""
    (record,) = mingw().glob(f"conda-meta/{package}-*.json")
    licences = Path(json.loads(record.read_text())["extracted_package_dir"], "info/licenses")
    if len(found := list(licences.rglob("COPYING"))) != 1:
        sys.exit(f"cannot run: {licences} should have one COPYING; if the cache was cleaned, remove {mingw()}")
    return found[0].read_bytes()


def windows() -> dict[str, str]:
    compiler = mingw() / "bin/x86_64-w64-mingw32-gcc"
    python = kept("windows", "win-64", f"python={PYTHON}")
    return settings("win-amd64", [compiler], python / "include", f"-L{python / 'libs'}")


def macos() -> dict[str, str]:
    """With the clang of the package ziglang, which needs no SDK of Apple's."""
    compiler = [sys.executable, "-m", "ziglang", "cc", "-target", "aarch64-macos.11.0"]
    headers = kept("macos", "osx-arm64", f"python={PYTHON}") / f"include/python{PYTHON}"
    return settings("macosx-11.0-arm64", compiler, headers, "-undefined", "dynamic_lookup")


def build_wheel(variables: dict[str, str], folder: Path, *options: str) -> Path:
    """By way of an sdist, which is left beside it in the empty `folder`.

    From a copy of the checkout: setuptools lays an sdist out beside setup.py, where two builds would meet.
    """

    def left_out(parent: str, names: list[str]) -> list[str]:
        made = [name for name in names if name in ("build", "dist") or name.startswith((".", "dspsim_executorch"))]
        return [name for name in made if name != ".ci"] if parent == "." else ["__pycache__"]

    with tempfile.TemporaryDirectory() as source:
        shutil.copytree(".", source, symlinks=True, ignore=left_out, dirs_exist_ok=True)
        command = [sys.executable, "-m", "build", *options, "--outdir", folder, source]
        subprocess.run(command, env=os.environ | variables, check=True)
    (wheel,) = folder.glob("*.whl")
    return wheel


def cross_build(variables: dict[str, str], folder: Path) -> Path:
    """With this environment's Cython. For an isolated build, pip would fetch that of the other platform."""
    return build_wheel(variables, folder, "--no-isolation")


if __name__ == "__main__":
    cross_build({}, Path(sys.argv[1]))
