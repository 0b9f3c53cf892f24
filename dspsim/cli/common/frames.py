"""The options for streams, and the warning about state that they leave unconnected."""

import argparse
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from dspsim.cli.common.output import print_note
from dspsim.errors import Error, invalid
from dspsim.program.records import MethodSpec, TensorSpec

if TYPE_CHECKING:
    from dspsim.api.data_sets.frames import Carry
    from dspsim.formats.tensors.samples import DataSet


def add_frame_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("streams", "-i also takes a WAV file, or a folder of them").add_argument
    add("--frames", action="store_true", help="keep the method's state from one sample to the next")
    add("--hop", type=int, metavar="N", help="start a frame of a WAV file every N samples (default: a frame's length)")
    add(
        "--carry",
        action="append",
        default=[],
        metavar="OUTPUT=INPUT",
        help="give this output to this input of the next frame, and zeros to the first, as in 1=1",
    )


def chosen_carry(args: argparse.Namespace, spec: MethodSpec) -> "Carry":
    from dspsim.api.data_sets.frames import checked_carry

    pairs = []
    for text in args.carry:
        sides = [side.strip() for side in text.split("=")]
        if len(sides) != 2 or not all(sides):
            raise invalid(f"--carry must be OUTPUT=INPUT, as in 1=1, once for each pair; found {text!r}")
        source, place = (int(side) if re.fullmatch("[0-9]{1,9}", side) else side for side in sides)
        pairs.append((source, place))
    return checked_carry(spec, pairs, args.frames)


def framed_data_set(args: argparse.Namespace, spec: MethodSpec, stacked: bool) -> "DataSet | None":
    """The files of -i, under the options above. None if they hold one plain sample."""
    from dspsim.api.data_sets.frames import likely_carry
    from dspsim.formats.tensors.reading import TooFewFiles
    from dspsim.formats.tensors.samples import Framing, open_data_set

    if args.hop is not None and args.hop < 1:
        raise invalid(f"--hop must be 1 or more, found {args.hop}")
    if args.hop is not None and not stacked:
        raise invalid("--hop needs --frames, or --samples for frames that each start from the initial state")
    carry, first_output = chosen_carry(args, spec), next(iter(spec.output_specs), None)
    framing = Framing(args.frames or args.hop is not None, args.hop, first_output, [place for _, place in carry])
    try:
        data_set = open_data_set(args.inputs, spec.input_specs, "input", spec.name, stacked, spec.input_names, framing)
    except TooFewFiles as error:
        if args.frames and (pairs := likely_carry(spec, carry, _tensor_inputs(spec)[:1])):
            raise invalid(f"{error.message}; {_unconnected(pairs, 'has no file')}") from None
        raise
    if data_set is None:
        return None
    if args.hop is not None and not data_set.cuts:
        raise invalid("--hop cuts WAV files into frames, but -i has none")
    if data_set.ignored:
        print_note(f"dspsim: note: {len(data_set.ignored)} item(s) are not tensor files, such as {data_set.ignored[0]}")
    if args.frames and data_set.size > 1:
        warnings: list[str] = []
        return data_set._replace(samples=_watched(data_set, spec, carry, warnings), warnings=warnings)
    return data_set


def _watched(data_set: "DataSet", spec: MethodSpec, carry: "Carry", warnings: list[str]) -> Iterator[Any]:
    """The same samples. At the last, it warns of the inputs that never changed and look like state."""
    from dspsim.api.data_sets.frames import likely_carry

    tensors = _tensor_inputs(spec)
    unchanged: dict[int, bytes | None] = dict.fromkeys(tensors)
    for number, sample in enumerate(data_set.samples, 1):
        if isinstance(sample, Error):
            yield sample
            return  # no frame can follow a bad one
        for place, earlier in list(unchanged.items()):
            unchanged[place] = np.asarray(sample[place]).tobytes()
            if earlier not in (None, unchanged[place]):
                del unchanged[place]
        if number == data_set.size:
            varying = [place for place in tensors if place not in unchanged] or tensors[:1]  # as in silence
            if pairs := likely_carry(spec, carry, varying):
                warnings.append(_unconnected(pairs, "is the same in every frame"))
                print_note(f"dspsim: warning: {warnings[-1]}")
        yield sample


def _tensor_inputs(spec: MethodSpec) -> list[int]:
    return [place for place, value in enumerate(spec.input_specs) if isinstance(value, TensorSpec)]


def _unconnected(pairs: "Carry", sign: str) -> str:
    (source, place), options = pairs[0], " ".join(f"--carry {source}={place}" for source, place in pairs)
    cause = f"input {place} {sign}, and has the shape and type of output {source}"
    return f"state seems to be left unconnected: {cause}. If it is state, add {options}"
