"""Compilers and Pythons from conda-forge, with which one x86-64 Linux machine builds wheels for other systems."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

TOOLS = Path("build/tools").absolute()
PYTHON = "3.11"  # the oldest, whose stable ABI the wheels use


def require(program: str) -> None:
    if not shutil.which(program):
        sys.exit(f"cannot run: {program} is not installed; see docs/testing.md")


def install(folder: Path, platform: str, *packages: str) -> Path:
    require("micromamba")
    command = ["micromamba", "create", "-qy", "-p", folder, "--platform", platform, "-c", "conda-forge", *packages]
    subprocess.run(command, check=True)
    return folder


def kept(name: str, platform: str, *packages: str) -> Path:
    """Installed once, and again if that was cut short or other packages are wanted."""
    folder, note = TOOLS / name, TOOLS / f"{name}.txt"
    if not (folder.exists() and note.exists() and note.read_text() == repr(packages)):
        shutil.rmtree(folder, ignore_errors=True)
        install(folder, platform, *packages)
        note.write_text(repr(packages))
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


def windows() -> dict[str, str]:
    compiler = kept("mingw", "linux-64", "gcc_impl_win-64=15") / "bin/x86_64-w64-mingw32-gcc"
    python = kept("windows", "win-64", f"python={PYTHON}")
    return settings("win-amd64", [compiler], python / "include", f"-L{python / 'libs'}")


def macos() -> dict[str, str]:
    """With the clang of the package ziglang, which needs no SDK of Apple's."""
    compiler = [sys.executable, "-m", "ziglang", "cc", "-target", "aarch64-macos.11.0"]
    headers = kept("macos", "osx-arm64", f"python={PYTHON}") / f"include/python{PYTHON}"
    return settings("macosx-11.0-arm64", compiler, headers, "-undefined", "dynamic_lookup")


def build_wheel(variables: dict[str, str], folder: Path) -> Path:
    """By way of an sdist, which is left beside it in the empty `folder`."""
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder], env=os.environ | variables, check=True)
    (wheel,) = folder.glob("*.whl")
    return wheel
