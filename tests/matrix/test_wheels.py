"""The scripts that build wheels, with stand-ins for the toolchain and the build."""

import json
import subprocess
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import pytest

from support import ROOT
from support.platforms import needs_posix

pytestmark = needs_posix("the scripts run on Linux")


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / ".ci")
    module = import_module("wheels")
    monkeypatch.setattr(module.toolchains, "TOOLS", tmp_path / "tools")
    monkeypatch.chdir(tmp_path)
    return module


def write(path, text=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def test_a_windows_wheel_needs_each_notice(wheels, monkeypatch):
    monkeypatch.setattr(wheels.toolchains, "mingw", lambda: Path("mingw"))
    for package in wheels.toolchains.LINKED.values():
        write(f"mingw/conda-meta/{package}-12.json", json.dumps({"extracted_package_dir": package}))
        write(f"{package}/info/licenses/below/COPYING", f"Copyright {package}")
    write("unpacked/dspsim.dist-info/RECORD")
    wheels.add_notices(Path("unpacked"))
    notices = sorted(Path("unpacked").rglob("COPYING"))

    def check(files):
        with zipfile.ZipFile("x.whl", "w") as archive:
            for file in files:
                archive.write(file)
        wheels.check_notices(Path("x.whl"))

    check(notices)
    for files, missing in ((notices[1:], "mingw-w64-runtime"), (notices[:1], "winpthreads")):
        with pytest.raises(SystemExit, match=f"lacks the licence notice of {missing}"):
            check(files)


def test_two_environments_install_a_toolchain_once(wheels, monkeypatch):
    installed = []

    def install(folder, platform, *packages):
        folder.mkdir()
        time.sleep(0.05)
        installed.append(packages)

    monkeypatch.setattr(wheels.toolchains, "install", install)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda package: wheels.toolchains.kept("tool", "linux-64", package), ["gcc=15"] * 2))
    for _ in range(2):
        wheels.toolchains.kept("tool", "linux-64", "gcc=16")
    assert installed == [("gcc=15",), ("gcc=16",)]


def test_a_wheel_is_built_from_a_copy_without_what_other_builds_left(wheels, monkeypatch):
    sources = {"setup.py", ".ci/run", "dspsim/build/x.py"}
    for name in (*sources, "build/x", ".tox/x", "dspsim_executorch.egg-info/SOURCES.txt", "dspsim/__pycache__/x"):
        write(name)

    def build(command, **options):
        source = Path(command[-1])
        assert {str(path.relative_to(source)) for path in source.rglob("*") if path.is_file()} == sources
        write("dist/x.whl")

    monkeypatch.setattr(subprocess, "run", build)
    assert wheels.toolchains.build_wheel({}, Path("dist")) == Path("dist/x.whl")
