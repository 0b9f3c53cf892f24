"""Builds wheels on x86-64 Linux, and checks each outside the checkout. Those that ran a network go into dist/.

usage: wheels.py [linux] [windows] [macos]    in the root of a checkout; the default is the first two
"""

import shutil
import struct
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

import toolchains
import wine
from installs import check_contents, check_install, check_networks, run

DIST = Path("dist")
MANYLINUX = "manylinux_2_17_x86_64"
MACH_O_FOR_ARM64 = struct.pack("<II", 0xFEEDFACF, 0x0100000C)  # the magic number and the CPU's type


def tool(name: str, *arguments: str | Path) -> None:
    run(sys.executable, "-m", name, *arguments)


def built(variables: dict[str, str], folder: Path, suffix: str) -> Path:
    wheel = toolchains.cross_build(variables, folder / "built")
    check_contents(wheel, suffix)
    tool("abi3audit", "--strict", "--summary", wheel)
    return wheel


def repacked(wheel: Path, folder: Path, change: Callable[[Path], None]) -> Path:
    tool("wheel", "unpack", "-d", folder / "unpacked", wheel)
    (unpacked,) = (folder / "unpacked").iterdir()
    change(unpacked)
    tool("wheel", "pack", "-d", folder, unpacked)
    return folder / wheel.name


def remove_rpaths(unpacked: Path) -> None:
    run("patchelf", "--remove-rpath", *unpacked.rglob("*.so"))  # conda-forge's gcc adds its own folder


def linux(folder: Path) -> None:
    wheel = repacked(built(toolchains.linux(), folder, ".abi3.so"), folder, remove_rpaths)
    tool("auditwheel", "repair", "--plat", MANYLINUX, "--only-plat", "-w", folder / "repaired", wheel)
    (wheel,) = (folder / "repaired").iterdir()
    check_contents(wheel, ".abi3.so")
    check_install(wheel)
    check_on_old_glibc(wheel, folder)
    shutil.copy(wheel, DIST)


def check_on_old_glibc(wheel: Path, folder: Path) -> None:
    """With the loader and the libraries that the wheel was linked against, in place of this machine's."""
    only_old = ["--platform", "manylinux2014_x86_64", "--python-version", toolchains.PYTHON, "--only-binary", ":all:"]
    tool("pip", "install", "-q", "--target", folder / "packages", *only_old, wheel)
    libraries = toolchains.old_glibc() / "x86_64-conda-linux-gnu/sysroot/lib64"
    usual, old = (toolchains.old_glibc() / "bin" / name for name in ("python", "python-on-old-glibc"))
    run("patchelf", "--set-interpreter", libraries / "ld-linux-x86-64.so.2", "--output", old, usual)
    python = ["env", f"LD_LIBRARY_PATH={libraries}", old]
    run(*python, "-c", "import os; assert os.confstr('CS_GNU_LIBC_VERSION') == 'glibc 2.17'")
    check_networks(f"{wheel.name} on glibc 2.17", [*python, "-m", "dspsim"], folder / "packages")


def add_notices(unpacked: Path) -> None:
    (metadata,) = unpacked.glob("*.dist-info")
    for part, package in toolchains.LINKED.items():
        (metadata / "licenses" / part).mkdir(parents=True)
        (metadata / "licenses" / part / "COPYING").write_bytes(toolchains.mingw_notice(package))


def check_notices(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        for part in toolchains.LINKED:
            texts = [archive.read(name) for name in archive.namelist() if name.endswith(f"/licenses/{part}/COPYING")]
            if not any(b"Copyright" in text and b"mingw-w64" in text for text in texts):
                sys.exit(f"{wheel.name} lacks the licence notice of {part}, which is linked into it")


def windows(folder: Path) -> None:
    toolchains.require("wine")
    wheel = repacked(built(toolchains.windows(), folder, ".pyd"), folder, add_notices)
    check_notices(wheel)
    with wine.installed(wheel, folder) as python:
        check_networks(f"{wheel.name} under Wine", ["wine", python / "Scripts/dspsim.exe"], folder)
    shutil.copy(wheel, DIST)


def macos(folder: Path) -> None:
    wheel = built(toolchains.macos(), folder, ".abi3.so")
    with zipfile.ZipFile(wheel) as archive:
        modules = [name for name in archive.namelist() if name.endswith(".so")]
        if foreign := [name for name in modules if not archive.read(name).startswith(MACH_O_FOR_ARM64)]:
            sys.exit(f"not built for macOS on arm64: {foreign}")
    print(f"{wheel.name}: {len(modules)} modules compiled and linked, NOT RUN")


def main() -> None:
    builders = {builder.__name__: builder for builder in (linux, windows, macos)}
    if not set(sys.argv[1:]) <= set(builders):
        sys.exit(__doc__)
    DIST.mkdir(exist_ok=True)
    for name in sys.argv[1:] or ["linux", "windows"]:
        with tempfile.TemporaryDirectory() as folder:
            builders[name](Path(folder))


if __name__ == "__main__":
    main()
