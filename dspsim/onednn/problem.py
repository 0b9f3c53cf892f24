"""What the problems of all drivers have in common."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from dspsim import limits
from dspsim.errors import invalid, memory_errors_reported
from dspsim.onednn.attributes import Entries
from dspsim.onednn.options import CONTEXT_OPTIONS, DEFAULT_CONTEXT, Globals, Option, Settings, print_globals
from dspsim.onednn.post_ops import PostOp
from dspsim.onednn.roles import Role, checked_arrays, real_number, seeded_array, with_physical_dst
from dspsim.onednn.values import one_of
from dspsim.program.dtypes import Array

REFERENCES = ("ocl", "benchdnn")
_BYTES_PER_ELEMENT = 24  # an array, its float32 copy, and the intermediate results of the hungriest post-op


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Problem(ABC):
    """One benchdnn problem, from `parse` or `expand`. `str` gives benchdnn's short form of it.

    The public members are `driver` and the methods without an underscore. What the rest of dspsim needs besides
    is in the functions of this module, which keeps it out of the public interface.
    """

    driver: ClassVar[str]
    _OPTIONS: ClassVar[dict[str, Option]]  # from the one that varies slowest in a batch
    _EXAMPLE: ClassVar[str]

    _globals: Globals
    _name: str
    _scales: Entries
    _zero_points: Entries
    _post_ops: tuple[PostOp, ...]
    _scratchpad: str
    _fpmath: str
    _contexts: tuple[str, ...]

    def __str__(self) -> str:
        return self._line(("canonical", "true") in self._globals)

    def __repr__(self) -> str:
        return f"dspsim.onednn.parse({str(self)!r})"

    def canonical(self) -> str:
        """The form of `--canonical=true`, which spells out the defaults."""
        return self._line(True)

    def run(
        self, arrays: Mapping[str, Any], *, reference: str = "ocl", rescale_factor: float = 1.0
    ) -> dict[str, Array]:
        """The results by role, for inputs by role. Scales and zero points that are not given are benchdnn's.

        `reference` concerns only matmul, and `rescale_factor` only a reorder with s8s8 compensation.
        """
        one_of(str(reference), REFERENCES, "reference")
        with memory_errors_reported(), np.errstate(all="ignore"):
            inputs, results = roles_of(self)
            found = self._compute(
                checked_arrays(arrays, inputs, results), reference, real_number(rescale_factor, "rescale_factor")
            )
            return with_physical_dst(found, results["dst"])

    def random_inputs(self, seed: int = 0) -> dict[str, Array]:
        """All that `run` reads: seeded tensors, and the scales and zero points that benchdnn generates."""
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise invalid(f"the seed must be a whole number from 0, found {seed!r}")
        with memory_errors_reported(), np.errstate(all="ignore"):
            inputs, _ = roles_of(self)
            return {
                name: role.table() if role.table else seeded_array(name, role, int(seed), *self._spread(name))
                for name, role in inputs.items()
            }

    def oscales(self) -> Array:
        """brgemm's output scales: the weights' generated scales, each times the source's scale."""
        raise invalid(f"only a brgemm problem has output scales, and this is a {self.driver}")

    def zero_points(self, argument: str) -> Array:
        """The int32 table that benchdnn generates for "src", "wei" or "dst"; a single 0 if there is no zero point."""
        role = self._zero_point_roles().get(one_of(str(argument), ("src", "wei", "dst"), "argument") + "_zp")
        if role is None or role.table is None:
            return np.zeros(1, np.int32)
        check_memory(self.driver, role.shape[0])
        return role.table()

    def _line(self, canonical: bool) -> str:
        words = [f"--{self.driver}", *print_globals(self._globals, canonical)]
        words += [f"--{name}={value}" for name, value, is_set in self._printed_options() if is_set or canonical]
        for name, items in ("scales", self._scales), ("zero-points", self._zero_points), ("post-ops", self._post_ops):
            if items:
                words.append(f"--attr-{name}={'+'.join(map(str, items))}")
        if self._scratchpad != "library":
            words.append(f"--attr-scratchpad={self._scratchpad}")
        if self._fpmath != "strict":
            words.append(f"--attr-fpmath={self._fpmath}")
        for name, context in zip(CONTEXT_OPTIONS, self._contexts, strict=False):
            if canonical or context != DEFAULT_CONTEXT:
                words.append(f"--{name}={context}")
        return " ".join([*words, self._descriptor() + (f"_n{self._name}" if self._name else "")])

    @classmethod
    def _count(cls, settings: Settings) -> int:
        """The number of problems that `_combinations` gives."""
        return math.prod(map(len, settings.values()))

    @classmethod
    @abstractmethod
    def _combinations(cls, text: str, name: str, settings: Settings, global_options: Globals) -> Iterable[Self]:
        """A problem with the dimensions in `text` for each combination of the options' values, in benchdnn's order."""

    @abstractmethod
    def _printed_options(self) -> Iterable[tuple[str, object, bool]]:
        """The driver's own options: name, value, and whether the short form shows it."""

    @abstractmethod
    def _descriptor(self) -> str: ...

    @abstractmethod
    def _roles(self) -> tuple[dict[str, Role], dict[str, Role]]:
        """The inputs and the results. Raises NotSupported for what the reference does not compute."""

    @abstractmethod
    def _zero_point_roles(self) -> dict[str, Role]: ...

    @abstractmethod
    def _spread(self, role: str) -> tuple[float, float]:
        """The centre and half-width of seeded values that leave most results short of saturation."""

    @abstractmethod
    def _compute(self, arrays: dict[str, Array], reference: str, rescale_factor: float) -> dict[str, Array]: ...


class Driver(NamedTuple):
    """What the reader of batch files needs to know about one kind of problem."""

    name: str
    options: dict[str, Option]
    defaults: Settings
    example: str  # of its dimensions
    count_problems: Callable[[Settings], int]
    make_problems: Callable[[str, str, Settings, Globals], Iterable[Problem]]  # of dimensions, with a name


def choices(settings: Settings) -> Iterator[dict[str, Any]]:
    """Each combination of the options' values, by option. The last option varies fastest."""
    return (dict(zip(settings, values, strict=True)) for values in itertools.product(*settings.values()))


def shared_fields(chosen: Mapping[str, Any], name: str, global_options: Globals) -> dict[str, Any]:
    """The fields of `Problem` itself, from one of the `choices`. Not every driver has every option."""
    return {
        "_globals": global_options,
        "_name": name,
        "_scales": chosen["attr-scales"],
        "_zero_points": chosen["attr-zero-points"],
        "_post_ops": chosen["attr-post-ops"],
        "_scratchpad": chosen["attr-scratchpad"],
        "_fpmath": chosen.get("attr-fpmath", "strict"),
        "_contexts": tuple(chosen[option] for option in CONTEXT_OPTIONS if option in chosen),
    }


def driver_of(kind: type[Problem]) -> Driver:
    defaults = {name: option.values("") for name, option in kind._OPTIONS.items()}
    return Driver(kind.driver, kind._OPTIONS, defaults, kind._EXAMPLE, kind._count, kind._combinations)


def roles_of(problem: Problem) -> tuple[dict[str, Role], dict[str, Role]]:
    """The inputs and the results. Raises if the reference does not compute the problem, or if it is too large."""
    inputs, results = problem._roles()
    check_memory(problem.driver, sum(role.size for roles in (inputs, results) for role in roles.values()))
    return inputs, results


def is_only_listed(problem: Problem) -> bool:
    """Whether it came with benchdnn's `--mode=L`."""
    return ("mode", "L") in problem._globals


def check_memory(subject: str, elements: int) -> None:
    limits.ONEDNN_BYTES.check(elements * _BYTES_PER_ELEMENT, subject)
