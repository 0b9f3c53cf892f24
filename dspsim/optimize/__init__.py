"""Passes that rewrite a graph of kernel calls into a faster one with the same bits. Private."""

from dspsim.optimize.byte_softmax import tabulate_softmax
from dspsim.optimize.constants import fold_constants
from dspsim.optimize.dead_code import drop_dead_calls
from dspsim.optimize.epilogues import fuse_epilogues
from dspsim.optimize.layouts import forward_layouts
from dspsim.optimize.pipelines import form_pipelines
from dspsim.optimize.tables import tabulate
from dspsim.runtime.graph import Pass

PASSES: tuple[Pass, ...] = (
    fold_constants,
    tabulate,
    tabulate_softmax,
    drop_dead_calls,
    forward_layouts,
    drop_dead_calls,
    fold_constants,
    fuse_epilogues,
    form_pipelines,
)
