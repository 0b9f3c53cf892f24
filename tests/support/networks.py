"""The recorded programs that a real compiler exported, as opposed to those of one instruction."""

from support.recordings import recordings


def exported_networks():
    return [item for item in recordings() if len(item.program._method_spec(item.case["method"]).instructions) > 1]
