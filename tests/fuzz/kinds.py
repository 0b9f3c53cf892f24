"""The kinds of case. A maker writes its mutant into the current folder, and returns the exercise for it."""

import json
import random
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from dspsim.ops.table import BUILT_IN
from fuzz import arguments, damage, data_sets, evidence, exercises, layers, programs, seeds
from fuzz.damage import saved
from fuzz.targets import any_target
from support import DATA
from support.c_headers import write_c_header


def _container(rng, files):
    return partial(exercises.run_program, rng, saved("model.pte", damage.of_flat(rng, rng.choice(files))))


def _records(rng, groups):
    method, home = rng.choice(rng.choice(groups))
    name = saved("model.pte", seeds.pte_of(programs.mutated(rng, method)))
    return partial(exercises.run_program, rng, name, home=home)


def _weights(rng, files):
    data = saved("weights.ptd", damage.of_flat(rng, rng.choice(files)))
    return partial(exercises.run_program, rng, DATA / "device" / "external.pte", data)


def _header(rng, files):
    if rng.random() < 0.1:
        text = write_c_header(damage.of_flat(rng, rng.choice(seeds.ptes())))
    else:
        text = damage.of_text_file(rng, *rng.choices(files, k=2))
    return partial(exercises.run_program, rng, saved("model_pte.h", text))


def _sequence(rng, documents):
    document, donor = rng.choices(documents, k=2)
    if rng.random() < 0.75:
        text = json.dumps(damage.of_json(rng, document, donor)).encode()
    else:
        text = damage.of_text_file(rng, *(json.dumps(it).replace(", ", ",\n").encode() for it in (document, donor)))
    for name, data in seeds.constants().items():
        if name.encode() in text:
            saved(name, damage.of_bytes(rng, data) if rng.random() < 0.1 else data)
    return partial(exercises.run_program, rng, saved("model.json", text))


def _etrecord(rng, records):
    (model, members), roll = rng.choice(records), rng.random()
    members, model = dict(members), rng.choice(records)[0] if roll < 0.03 else model
    graph = max(members, key=lambda name: len(members[name]))
    if roll < 0.2:
        handles = json.loads(members["debug_handle_map"])
        members["debug_handle_map"] = json.dumps(damage.of_json(rng, handles, handles))
    elif roll < 0.85:  # only the parts that are read, which are a small share of the whole
        module = (document := json.loads(members[graph]))["graph_module"]
        node, tensors = rng.choice(module["graph"]["nodes"]), module["graph"]["tensor_values"]
        parts = [(node, key) for key in ("metadata", "metadata", "metadata", "inputs", "outputs")]
        holder, key = rng.choice([*parts, (tensors, rng.choice(list(tensors))), (module["signature"], "input_specs")])
        holder[key] = damage.of_json(rng, holder[key], node)
        members[graph] = json.dumps(document)
    data = damage.archive(members) if roll < 0.85 else damage.of_archive(rng, members)
    return partial(exercises.show_sources, rng, model, saved("model.etrecord", data))


def _benchdnn(rng, lines):
    line = rng.choice(lines)
    driver = line.split()[0]
    donor = rng.choice([other for other in rng.choices(lines, k=8) if other.startswith(driver)] or lines)
    if rng.random() < 0.3:
        extra = [b"--batch=batch", b"--reset", b"--mode=L", b"--match=.*", b"--sdt=f32,s8", b"\\\n", b"#"]
        line = b" ".join(damage.of_items(rng, line.split(), donor.split() * 3 + extra))
    else:
        line = damage.of_text_file(rng, line, donor)
    return partial(exercises.run_benchdnn, rng, driver.decode().removeprefix("--"), saved("batch", line))


def operator_case(rng, calls):
    name = rng.choice(list(calls))
    if calls[name] and rng.random() < 0.75:
        valid, home = rng.choice(calls[name])
        given, target = arguments.nearly_valid(rng, BUILT_IN[name], valid), any_target(rng, home)
    else:
        given, target = arguments.wild(rng, BUILT_IN[name]), any_target(rng)
    return partial(exercises.call_operator, rng, name, given, target)


class Kind(NamedTuple):
    share: int  # of a round, in thousandths; those whose cases are slow have less
    seeds: Callable
    make: Callable


KINDS = {
    "pte": Kind(130, seeds.ptes, _container),
    "pte-records": Kind(50, seeds.methods, _records),
    "bpte": Kind(8, seeds.bundles, _container),
    "ptd": Kind(35, seeds.weights, _weights),
    "header": Kind(15, seeds.headers, _header),
    "sequence": Kind(90, seeds.sequences, _sequence),
    "etrecord": Kind(10, seeds.etrecords, _etrecord),
    "etdump": Kind(15, evidence.dumps, evidence.damaged_dump),
    "log": Kind(20, evidence.logs, evidence.damaged_log),
    "probe": Kind(2, evidence.probe_logs, evidence.damaged_probe_log),
    "trace": Kind(15, evidence.traces, evidence.damaged_trace),
    "memory": Kind(6, evidence.healthy_runs, evidence.damaged_memory),
    "fault": Kind(12, seeds.methods, evidence.faulty_board),
    "tensor": Kind(90, data_sets.tensor_files, data_sets.damaged_tensor_file),
    "sound": Kind(15, data_sets.sounds, data_sets.damaged_sound),
    "accuracy": Kind(7, data_sets.twins, data_sets.accuracy_case),
    "benchdnn": Kind(100, seeds.benchdnn_lines, _benchdnn),
    "operator": Kind(360, seeds.valid_calls, operator_case),
    "layer": Kind(20, layers.makers, layers.layer_case),
}


def make_case(kind, seed, number):
    """The same for the same three, as long as the seed files and the operator table are."""
    return KINDS[kind].make(random.Random(f"{kind} {seed} {number}"), KINDS[kind].seeds())
