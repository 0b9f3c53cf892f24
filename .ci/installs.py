"""Installs dspsim in each way that users do, and runs networks with it outside the checkout, without torch.

usage: installs.py    in the root of a git checkout, whose last commit is what the git URL installs
"""

import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

import numpy as np
from toolchains import build_wheel

ROOT = Path.cwd()
NETWORKS = [ROOT / "models/kws_dscnn.pte", ROOT.parent / "shared/corpus/models/generic/resnet18.pte"]


def run(*command: str | Path, folder: Path = ROOT) -> None:
    subprocess.run(command, cwd=folder, check=True)


def check_contents(wheel: Path, binary: str) -> None:
    """The wheel has the Python files, a stub and a binary for each Cython module, and nothing else."""
    package = ROOT / "dspsim"
    expected = {package / "py.typed", package / f"kernels/_memoryview{binary}", *package.rglob("*.py")}
    expected |= {source.with_suffix(suffix) for source in package.rglob("*.pyx") for suffix in (".pyi", binary)}
    with zipfile.ZipFile(wheel) as archive:
        found = {ROOT / name for name in archive.namelist() if ".dist-info/" not in name and name[-1] != "/"}
    if found != expected:
        sys.exit(f"{wheel.name} lacks {sorted(expected - found)} and should not have {sorted(found - expected)}")


def check_network(command: list[str | Path], network: Path, folder: Path) -> None:
    recorded = np.load(network.with_suffix(".npz"))
    np.save(folder / "input.npy", recorded["forward/0/input/0"])
    run(*command, "run", network, "-i", "input.npy", "--threads", "2", "-o", f"{network.stem}.npz", folder=folder)
    if np.load(folder / f"{network.stem}.npz")["output0"].tobytes() != recorded["forward/0/output/0"].tobytes():
        sys.exit(f"{network.name}: the output differs from the recording")


def check_networks(title: str | Path, command: list[str | Path], folder: Path) -> None:
    for network in NETWORKS:
        if network.exists():
            check_network(command, network, folder)
        print(f"{title}: {network.name} {'matches' if network.exists() else 'NOT RUN: missing'}", flush=True)


def check_install(requirement: str | Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        venv.create(folder / "venv")
        run(sys.executable, "-m", "pip", "--python", "venv", "install", "--quiet", requirement, folder=folder)
        check_networks(requirement, [folder / "venv/bin/dspsim"], folder)


def main() -> None:
    with tempfile.TemporaryDirectory() as dist:
        build_wheel({}, Path(dist))
        (wheel,), (sdist,) = Path(dist).glob("*-cp311-abi3-*.whl"), Path(dist).glob("*.tar.gz")
        check_contents(wheel, ".abi3.so")
        run(sys.executable, "-m", "abi3audit", "--strict", "--summary", wheel)
        for requirement in (wheel, sdist, f"git+{ROOT.as_uri()}"):
            check_install(requirement)


if __name__ == "__main__":
    main()
