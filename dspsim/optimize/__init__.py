"""Rewrites of a graph of kernel calls that leave every bit of its results as it was. Private."""

from dspsim.runtime.graph import Pass

PASSES: tuple[Pass, ...] = ()
