"""What a HiFi4 build of ExecuTorch 1.4.1 runs, from its backends/cadence/hifi/. Nothing was checked on a device."""

from dspsim.targets.hifi.defects import DEFECTS
from dspsim.targets.hifi.oddities import ODDITIES
from dspsim.targets.hifi.routes import ROWS
from dspsim.targets.rules import Overrides

OVERRIDES = Overrides(ROWS, DEFECTS, ODDITIES, on_host=False)
