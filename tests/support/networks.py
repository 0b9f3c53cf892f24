"""The recorded programs that a real compiler exported, as opposed to those of one instruction."""

from dspsim.api.program import executable_of
from support.recordings import recordings


def exported_networks():
    return [
        item for item in recordings() if len(executable_of(item.program).method(item.case["method"]).instructions) > 1
    ]
