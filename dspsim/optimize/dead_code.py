"""Drops the calls whose outputs nothing reads. One that can fail stays, since its error is a result too."""

from dspsim.runtime.graph import Graph


def drop_dead_calls(graph: Graph) -> Graph:
    live = {result.storage for result in graph.results}
    kept = []
    for call in reversed(graph.calls):
        if call.kernel.can_fail or any(output.storage in live for output in call.outputs):
            live.update(operand.storage for operand in call.inputs)
            kept.append(call)
    return Graph(kept[::-1], graph.results)
