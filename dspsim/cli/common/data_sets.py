"""What `run`, `diff`, `verify` and `check` share when their inputs are a data set."""

import argparse
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dspsim.cli.common.frames import add_frame_arguments, framed_data_set
from dspsim.cli.common.output import INTERRUPTED, UNUSABLE_INPUT, print_note, progress_bar
from dspsim.errors import Error, ErrorCode, invalid
from dspsim.limits import environment_integer
from dspsim.program.records import MethodSpec

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from dspsim.api.data_sets.attempts import Setup
    from dspsim.formats.tensors.samples import DataSet

_CONNECT_SECONDS = 10


def add_data_set_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("data sets", "-i also takes a folder, or an array with a leading sample axis")
    group.add_argument(
        "--samples", action="store_true", help="the files hold samples along their first axis, or end to end"
    )
    workers = group.add_mutually_exclusive_group()
    workers.add_argument("-j", "--jobs", type=int, metavar="N", help="run N samples at a time")
    workers.add_argument("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")
    add_frame_arguments(parser)


def chosen_data_set(args: argparse.Namespace, spec: MethodSpec) -> "DataSet | None":
    """None if the inputs are one sample."""
    data_set = None
    if args.inputs and args.test_set is None:
        data_set = framed_data_set(args, spec, stacked=args.samples or args.frames)
    if data_set is None and (args.carry or args.hop is not None):
        raise invalid("--carry and --hop need --frames, and -i with the frames")
    if data_set is None and (args.samples or args.frames or args.jobs is not None or args.scheduler):
        raise invalid("--samples, --frames, --jobs and --scheduler need -i with a folder or a stack of samples")
    return data_set


@dataclass
class Tally:
    """How a data set's run went."""

    size: int
    notes: Collection[str] = ()  # on how the inputs were read
    warnings: Sequence[str] = ()  # they have been printed
    unit: str = "sample"
    finished: int = 0
    failed: int = 0
    first_bad: int | None = None
    error: Error | None = None  # the first
    stop: Error | None = None  # what ended the run through no sample's fault, such as a lost cluster
    interrupted: bool = False

    def record(self, number: int, error: Error) -> None:
        self.failed += 1
        self._note(number, error)

    def record_stop(self, number: int, error: Error) -> None:
        self.stop = error
        self._note(number, error)

    def _note(self, number: int, error: Error) -> None:
        if self.error is None:
            self.first_bad, self.error = number, error

    def summary(self) -> str:
        finished = f"{self.finished} of {self.size} {self.unit}(s) finished"
        counts = f"{finished}, {self.failed} failed" if self.failed else finished
        if self.stop:
            counts += ", then the run stopped"
        return counts + "".join(f" (inputs: {note})" for note in sorted(self.notes))

    def document(self) -> dict[str, Any]:
        counts = {"samples": self.size, "finished": self.finished, "failed": self.failed}
        error = self.error and {"code": self.error.code.name, "message": self.error.message, "sample": self.first_bad}
        notes = {"input_notes": sorted(self.notes)} if self.notes else {}
        warnings = {"input_warnings": list(self.warnings)} if self.warnings else {}
        return counts | {"interrupted": self.interrupted} | notes | warnings | ({"error": error} if error else {})

    def exit_status(self, otherwise: int = 0) -> int:
        """Also reports why the run is incomplete, if it is."""
        for error in dict.fromkeys(filter(None, (self.error, self.stop))):
            print_note(f"dspsim: error: {error.message}")
        if self.interrupted:
            print_note("dspsim: interrupted")
        return INTERRUPTED if self.interrupted else UNUSABLE_INPUT if self.error else otherwise


def for_each_sample(
    args: argparse.Namespace,
    data_set: "DataSet",
    setup: "Setup",
    take: Callable[[int, Any], None],
    samples: Iterable[Any] | None = None,
    skip_bad: bool = True,
) -> Tally:
    """Hands `take` each good sample's number and result, in order. It returns on Ctrl-C too, so callers can save."""
    from dspsim.api.data_sets.mapping import map_samples

    tally, number = Tally(data_set.size, data_set.notes, data_set.warnings, "frame" if data_set.cuts else "sample"), 0
    if args.frames and (args.jobs or args.scheduler):
        raise invalid("--frames depend on each other, so they cannot be spread with --jobs or --scheduler")
    with _executor(args) as executor:
        results = map_samples(setup, data_set.samples if samples is None else samples, executor, args.frames)
        try:
            with closing(results), progress_bar("samples", data_set.size) as advance:
                for result in results:
                    try:
                        if isinstance(result, Error):
                            raise result
                        take(number, result)
                        tally.finished += 1
                    except Error as error:
                        tally.record(number, error.prefixed(f"{data_set.name(number)}: "))
                        if args.frames or not skip_bad or error is not result:
                            break
                    number += 1
                    advance()
        except Error as error:
            tally.record_stop(number, error)
        except KeyboardInterrupt:
            tally.interrupted = True
    return tally


@contextmanager
def _executor(args: argparse.Namespace) -> "Iterator[Executor | None]":
    with ExitStack() as stack:
        if args.scheduler:
            import logging

            def has_no_traceback(record: logging.LogRecord) -> bool:
                return not record.exc_info  # Dask logs one for a lost scheduler, which the run reports itself

            for logger in map(logging.getLogger, ("distributed.client", "tornado.application")):
                logger.addFilter(has_no_traceback)
                stack.callback(logger.removeFilter, has_no_traceback)
            yield stack.enter_context(_dask_client(args.scheduler)).get_executor(pure=False)
        elif args.jobs is not None:
            from dspsim.api.data_sets.threads import DaemonThreads

            if not 1 <= args.jobs <= 1024:
                raise invalid(f"--jobs must be from 1 to 1024, found {args.jobs}")
            pool = DaemonThreads(args.jobs)  # kernels run without the GIL
            stack.callback(pool.shutdown)
            yield pool
        else:
            yield None


def _dask_client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise Error(ErrorCode.NotSupported, "--scheduler needs Dask: pip install 'dask[distributed]'") from None
    try:
        client = Client(
            address, timeout=environment_integer("DSPSIM_CONNECT_SECONDS", _CONNECT_SECONDS), set_as_default=False
        )
    except (OSError, ValueError, RuntimeError) as error:
        raise Error(ErrorCode.AccessFailed, f"cannot reach a Dask scheduler at {address}: {error}") from None
    if not client.scheduler_info().get("workers"):
        print_note(f"dspsim: note: waiting for the first worker to join {address}")
    return client
