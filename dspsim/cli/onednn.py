"""`dspsim onednn`: lists or runs benchdnn problems, saves their vectors, and compares a user's results."""

import argparse
import os
import re
import zlib
from collections import Counter
from typing import Any

from dspsim.cli.common.output import UNUSABLE_INPUT, print_json, print_note, print_text, progress_bar
from dspsim.errors import Error, ErrorCode, invalid
from dspsim.formats.files import replace_file
from dspsim.formats.guard import protect, refuse_if_input
from dspsim.kernels.isa import current_isa
from dspsim.onednn import vectors
from dspsim.onednn.expansion import BatchReader
from dspsim.onednn.matmul_problem import MatmulProblem, why_kernel_declines
from dspsim.onednn.problem import REFERENCES, Problem, is_only_listed, roles_of
from dspsim.onednn.product_problem import ProductProblem, results_without_vnni
from dspsim.onednn.roles import Role, checked_arrays, with_physical
from dspsim.onednn.words import is_lead_in
from dspsim.program.dtypes import Array

_DESCRIPTOR = re.compile(r"[0-9x:]+(_?n.*)?")
_SATURATION = "x86's 16-bit saturation of pairs of products, on a CPU without VNNI, gives exactly these results"
_SKIPPED_CODES = (ErrorCode.NotSupported, ErrorCode.OutOfResources)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "dspsim onednn [options] (--reorder | --matmul | --brgemm) [benchdnn options] (DIMENSIONS | FILE)..."
    parser.epilog = (
        "All other arguments are benchdnn's, as in: dspsim onednn --matmul --dt=u8:s8:s8 3x22:22x6. "
        "FILE is a batch file. A FOLDER holds 0.npz, 1.npz, ... for the problems in order."
    )
    parser.set_defaults(unparsed=[])
    parser.add_argument("--list", action="store_true", help="print the problems and run none")
    parser.add_argument(
        "-i",
        "--input",
        dest="inputs",
        type=protect,
        action="append",
        default=[],
        metavar="INPUT",
        help="an .npz of arrays by role, ROLE=FILE, or a FOLDER (default: seeded data)",
    )
    parser.add_argument(
        "-o", "--output", metavar="OUT", help="save all arrays to an .npz or a FOLDER, or dst to .npy or .bin"
    )
    parser.add_argument(
        "--expected",
        type=protect,
        action="append",
        default=[],
        metavar="RESULT",
        help="your results, given as for -i; a lone array is dst",
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="of the data (default: 0)")
    parser.add_argument("--reference", choices=REFERENCES, default="ocl", help="of matmul (default: ocl)")
    parser.add_argument(
        "--rescale-factor",
        type=float,
        default=1.0,
        metavar="F",
        help="of s8s8 compensation: 0.5 on x86 without VNNI (default: 1)",
    )


def run(args: argparse.Namespace) -> int:
    problems = _problems(args.unparsed)
    if args.list or all(map(is_only_listed, problems)):
        if args.inputs or args.expected or args.output:
            raise invalid("listing runs nothing, so it takes no -i, -o or --expected")
        return _list(problems, args.json)
    _check_paths(args, problems)
    current_isa()  # a bad DSPSIM_ISA is an error, not a reason to skip every problem
    if not (args.inputs or args.expected):
        print_note(f"inputs: random, seed {args.seed} (give your own with -i)")

    counts = Counter[str]()
    records = []
    with progress_bar("problems", len(problems)) as advance:
        for index, problem in enumerate(problems):
            record: dict[str, Any] = {"index": index, "problem": str(problem)}
            try:
                record |= _outcome(args, index, problem)
            except Error as error:
                if error.code not in _SKIPPED_CODES:
                    raise error.prefixed(f"problem {index} ({problem}): ") from None
                record |= {"status": "skipped", "note": error.message}
            counts[record["status"]] += 1
            if args.json:
                records.append(record)
            else:
                print_text(_line(record))
            advance()
    statuses = ("passed", "failed", "skipped") if args.expected else ("computed", "skipped")
    totals = {"problems": len(problems)} | {status: counts[status] for status in statuses}
    if args.json:
        print_json({"problems": records, "counts": totals})
    else:
        print_text(" ".join(f"{name}:{count}" for name, count in totals.items()))
    if args.expected and counts["skipped"] == len(problems):
        print_note("dspsim: error: every problem was skipped, so no result was checked")
        return UNUSABLE_INPUT
    return int(counts["failed"] > 0)


def _problems(arguments: list[str]) -> list[Problem]:
    """Paths stay whole. The rest is read as one command, so it may as well come in a single pair of quotes."""
    reader, files = BatchReader(), []
    command: list[str] = []
    for argument in arguments:
        if os.path.exists(argument) and not is_lead_in(argument) and not _DESCRIPTOR.fullmatch(argument):
            files.append(argument)
        elif argument.startswith("--batch=") and os.path.exists(path := argument.removeprefix("--batch=")):
            reader.read(" ".join(command))
            reader.read_batch(path)
            command = []
        else:
            command.append(argument.strip())
    reader.read(" ".join(command))
    for path in files:
        reader.read_batch(path)
    if not reader.count:
        raise invalid("found no problem; give a driver and dimensions or a batch file, as in --matmul 3x22:22x6")
    return reader.problems()


def _list(problems: list[Problem], as_json: bool) -> int:
    if as_json:
        records = [{"index": i, "problem": str(problem), "status": "listed"} for i, problem in enumerate(problems)]
        print_json({"problems": records, "counts": {"problems": len(problems), "listed": len(problems)}})
    else:
        for problem in problems:
            print_text(str(problem))
        print_note(f"problems:{len(problems)} listed:{len(problems)}")  # kept apart, so the list is a batch file
    return 0


def _check_paths(args: argparse.Namespace, problems: list[Problem]) -> None:
    """Also makes the output folder, with the list of problems that numbers its files."""
    is_file = args.output is not None and vectors.names_one_file(args.output)
    if len(problems) > 1:
        for path in [*args.expected, *([args.output] if is_file else [])]:
            if not os.path.isdir(path):
                raise invalid(f"there are {len(problems)} problems, so {path} must be a folder, with a file for each")
    if args.output is None:
        return
    refuse_if_input(args.output)
    if not is_file:
        try:
            os.makedirs(args.output, exist_ok=True)
        except OSError as error:
            raise Error(ErrorCode.AccessFailed, f"cannot make the folder {args.output}: {error.strerror}") from None
        with replace_file(os.path.join(args.output, "problems.txt")) as file:
            file.writelines(f"{problem}\n".encode(errors="replace") for problem in problems)


def _outcome(args: argparse.Namespace, index: int, problem: Problem) -> dict[str, Any]:
    input_roles, result_roles = roles_of(problem)
    roles = input_roles | result_roles
    for folder in args.expected:
        if os.path.isdir(folder) and not os.path.exists(path := vectors.numbered_file(folder, index)):
            return {"status": "failed", "note": f"there is no {path}", "mismatches": []}

    recorded = vectors.read_arrays(_files(args.expected, index), roles, "dst")
    given = (
        vectors.read_arrays(_files(args.inputs, index), roles, "src") if args.inputs else _only(recorded, input_roles)
    )
    inputs = checked_arrays(
        given if given or args.inputs else problem.random_inputs(args.seed), input_roles, result_roles
    )
    results = problem.run(inputs, reference=args.reference, rescale_factor=args.rescale_factor)

    record: dict[str, Any] = {"status": "computed", "crc32": f"{zlib.crc32(results['dst'].tobytes()):08x}"}
    notes = []
    wants_kernel = args.reference == "ocl"
    if wants_kernel and isinstance(problem, MatmulProblem) and (cause := why_kernel_declines(problem, inputs)):
        notes.append(f"benchdnn's reference, as the OpenCL kernel does not take {cause}")
    if args.expected:
        theirs = _only(recorded, result_roles)
        if not theirs:
            raise invalid(f"{', '.join(args.expected)} holds no result; expected {' or '.join(result_roles)}")
        found = vectors.mismatches(theirs, results, result_roles["dst"])
        record |= {"status": "failed" if found else "passed", "mismatches": [each._asdict() for each in found]}
        if found and isinstance(problem, ProductProblem):
            saturated = results_without_vnni(problem, inputs, args.reference)
            if saturated and not vectors.mismatches(theirs, saturated, result_roles["dst"]):
                notes.append(_SATURATION)
                record["cause"] = "pair-saturation"
        if found and not given:
            notes.append(f"inputs: random, seed {args.seed}")
    if notes:
        record["note"] = "; ".join(notes)
    if args.output is not None:
        path = args.output if vectors.names_one_file(args.output) else vectors.numbered_file(args.output, index)
        vectors.write_vectors(path, inputs, results, roles)
    return record


def _files(sources: list[str], index: int) -> list[str]:
    return [vectors.numbered_file(source, index) if os.path.isdir(source) else source for source in sources]


def _only(arrays: dict[str, Array], roles: dict[str, Role]) -> dict[str, Array]:
    return {name: arrays[name] for name in with_physical(roles) if name in arrays}


def _line(record: dict[str, Any]) -> str:
    """It ends as benchdnn's own lines do, so it can be pasted back."""
    notes = [f"dst crc32 {record['crc32']}"] if record["status"] == "computed" else []
    notes += [str(vectors.Mismatch(**fields)) for fields in record.get("mismatches", ())]
    notes += [record["note"]] if "note" in record else []
    details = f" ({'; '.join(notes)})" if notes else ""
    return f"{record['index']}:{record['status'].upper()}{details} __REPRO: {record['problem']}"
