"""The convolutions that only ExecuTorch 1.0 to 1.2 have, on their own release and on the default one."""

from support.cases import Case
from support.target_calls import S8, U8, conv


def _case(name, release, *args, **options):
    example = conv(name, *args, **options)
    return [
        Case(example.operator, example.arguments, lambda **_: example.expected("generic"), target)
        for target in (f"generic@{release}", "generic")
    ]


def _with_whole_weights(name, release, dtype):
    """Before 1.2, a depthwise convolution has its weights as any other."""
    example = conv(name, dtype, groups=4)
    weight = example.arguments["weight"]
    arguments = example.arguments | {"weight": weight.transpose(2, 0, 1)[..., None] if weight.ndim == 3 else weight}
    return [
        Case(example.operator, arguments, lambda **_: example.expected("generic"), target)
        for target in (f"generic@{release}", "generic")
    ]


CASES = []
for layout, flat in (("nchw", "ncl"), ("nhwc", "nlc")):
    CASES += _case(f"conv_{layout}", "1.0", groups=2, stride=2) + _case(f"conv_{layout}.out", "1.0")
    for dtype in (S8, U8):
        CASES += _case(f"conv_{layout}%", "1.0", dtype) + _case(f"conv_{layout}_dilated%", "1.0", dtype, dilation=2)
        CASES += _with_whole_weights(f"conv_{layout}_depthwise%", "1.0", dtype)
        CASES += _with_whole_weights(f"conv2d_{layout}_depthwise%", "1.1", dtype)
        CASES += _case(f"conv1d_{layout}%", "1.0", dtype, stride=2) + _case(f"conv1d_{flat}%", "1.2", dtype, stride=2)
