"""benchdnn's `--attr-post-ops`: parsing and printing."""

from typing import NamedTuple

from dspsim.onednn.attributes import COMMON, POLICY_MASKS, policy, policy_or_mask
from dspsim.onednn.layouts import ANY, format_tag
from dspsim.onednn.values import INT32_MIN, UNDEFINED, data_type, decimal, fields, integer, one_of, padded, terms

SUM, PRELU = "sum", "prelu"
BINARY = ("add", "sub", "mul", "div", "min", "max", "eq", "ne", "lt", "le", "gt", "ge")
# Each of these has a twin ending in _dst, which differs only in training's backward pass.
_TWINNED = ("clip_v2", "elu", "exp", "logistic", "relu", "sqrt", "tanh")
ELTWISE = (
    *("abs", "clip", "gelu_erf", "gelu_tanh", "hardsigmoid", "hardswish", "linear", "log", "mish", "pow", "round"),
    *("soft_relu", "square", "swish", *_TWINNED, *(f"{name}_dst" for name in _TWINNED)),
)
_ALIASES = {
    "srelu": "soft_relu",
    **{f"binary_{name}": name for name in BINARY},
    **{f"eltwise_{name}".replace("_dst", "_use_dst_for_bwd"): name for name in ELTWISE},
}


class PostOp(NamedTuple):
    name: str
    alpha: float = 0.0  # of a sum, the scale
    beta: float = 0.0  # of a sum, the zero point
    dt: str = UNDEFINED  # of the operand; a sum's is dst's unless set
    policy: str = COMMON
    tag: str = ANY

    @property
    def has_operand(self) -> bool:
        return self.name == PRELU or self.name in BINARY

    def __str__(self) -> str:
        """Fields at the end are left out where they are defaults."""
        if self.name == SUM:
            shown = [f"{self.alpha:g}", str(self.beta), self.dt]
            count = 3 if self.dt != UNDEFINED else 2 if self.beta else int(self.alpha != 1)
        elif self.name == PRELU:
            shown, count = [self.policy], int(self.policy != COMMON)
        elif self.name in BINARY:
            shown = [self.dt, self.policy, self.tag]
            count = 3 if POLICY_MASKS[self.policy] >= 4 else 1 + (self.policy != COMMON)
        else:
            shown, count = [f"{self.alpha:g}", f"{self.beta:g}"], 2 if self.beta else int(self.alpha != 0)
        return ":".join([self.name, *shown[:count]])


def post_op_name(text: str) -> str:
    return one_of(_ALIASES.get(text.lower(), text.lower()), (SUM, *sorted(ELTWISE), *BINARY, PRELU), "post-op")


def parse_post_ops(text: str) -> tuple[PostOp, ...]:
    return tuple(_post_op(term) for term in terms(text))


def _post_op(term: str) -> PostOp:
    name = post_op_name(term.partition(":")[0])
    if name == SUM:
        given = fields(term, "sum[:SCALE[:ZERO_POINT[:TYPE]]]", 1, 4)[1:]
        scale, zero_point = padded(given, ["1", "0"])
        return PostOp(name, decimal(scale), integer(zero_point, INT32_MIN), *map(data_type, given[2:]))
    if name == PRELU:
        _, policy_name = padded(fields(term, "prelu[:POLICY]", 1, 2), [name, COMMON])
        return PostOp(name, dt="f32", policy=policy(policy_name))
    if name in BINARY:
        given = fields(term, f"{name}:TYPE[:POLICY[:TAG]]", 2, 4)[1:]
        dt, policy_name, tag = padded(given, ["", COMMON, ANY])
        return PostOp(name, dt=data_type(dt), policy=policy_or_mask(policy_name), tag=format_tag(tag))
    # v3.0 drops the third number, a scale of earlier releases, which its own batch files still carry.
    alpha, beta = padded([decimal(field) for field in fields(term, f"{name}[:ALPHA[:BETA]]", 1, 4)[1:]], [0.0, 0.0])
    return PostOp(name, alpha, beta)
