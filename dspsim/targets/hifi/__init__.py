"""What a HiFi4 build runs, from ExecuTorch's backends/cadence/hifi/. Nothing was checked on a device."""

from dspsim.kernels.quantize.requantization import Rounding
from dspsim.targets.hifi.aten import ATEN_DEFECTS, ATEN_ODDITIES
from dspsim.targets.hifi.defects import DEFECTS
from dspsim.targets.hifi.oddities import ODDITIES
from dspsim.targets.hifi.routes import routes
from dspsim.targets.hifi.scratch import SCRATCH
from dspsim.targets.rules import Rules

RULES = Rules(
    routes(products=Rounding.DOUBLE, relu=Rounding.DOUBLE_NEGATED),
    DEFECTS + ATEN_DEFECTS,
    ODDITIES + ATEN_ODDITIES,
    on_host=False,
    scratch=SCRATCH,
)
SINGLE_ROUNDING_RULES = RULES._replace(routes=routes(products=Rounding.SINGLE, relu=Rounding.SINGLE))
