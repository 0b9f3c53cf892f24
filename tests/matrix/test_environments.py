"""The matrix against the files that must agree with it."""

import tomllib

from packaging.requirements import Requirement
from packaging.version import Version

from support import ROOT


def versions(requirements):
    """As on Linux, where that environment runs."""
    parsed = map(Requirement, requirements)
    on_linux = [each for each in parsed if not each.marker or each.marker.evaluate({"sys_platform": "linux"})]
    return {each.name: [Version(bound.version) for bound in each.specifier] for each in on_linux}


def test_the_oldest_environment_pins_every_lower_bound():
    pinned = [line for line in (ROOT / ".ci" / "oldest.txt").read_text().splitlines() if not line.startswith("#")]
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    extras = settings["project"]["optional-dependencies"]
    stated = (
        settings["build-system"]["requires"] + settings["project"]["dependencies"] + extras["test"] + extras["dask"]
    )
    assert versions(pinned) == versions(stated)
