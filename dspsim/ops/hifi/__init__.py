"""What a HiFi4 build of ExecuTorch 1.4.1 runs, from its backends/cadence/hifi/. Nothing was checked on a device."""

from dspsim.ops.hifi.defects import DEFECTS
from dspsim.ops.hifi.oddities import ODDITIES
from dspsim.ops.hifi.rows import ROWS
from dspsim.ops.overrides import Overrides

OVERRIDES = Overrides(ROWS, DEFECTS, ODDITIES, on_host=False)
