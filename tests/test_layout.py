"""The conventions of the source tree that a machine can check."""

import ast
from collections import Counter, defaultdict
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import dspsim

TESTS = Path(__file__).parent
PACKAGE = Path(dspsim.__file__).parent
MOST_MODULES = 20
FLAT_LISTS = ("ops/portable", "ops/cadence", "kernels/simd")
NOT_MIRRORS = ("data", "emulation", "faults", "fuzz", "matrix", "support", "upstream")


def files(*suffixes, root=PACKAGE):
    return sorted(path.relative_to(root) for path in root.rglob("*") if path.suffix in suffixes)


@cache
def trees():
    return {path: ast.parse((PACKAGE / path).read_text()) for path in files(".py", ".pyi")}


def places_where(matches):
    return [f"{path}:{node.lineno}" for path, tree in trees().items() for node in ast.walk(tree) if matches(node)]


def test_each_compiled_module_has_a_stub_and_a_module_that_binds_it():
    present = files(".py", ".pyi")
    compiled = files(".pyx", ".pyi")  # an installed package has only the stubs
    assert compiled
    for path in compiled:
        assert path.name.startswith("_") and path.with_suffix(".pyi") in present
        assert path.with_name(f"{path.stem[1:]}.py") in present


def test_no_folder_is_a_heap():
    modules = {(path.parent.as_posix(), path.stem.lstrip("_")) for path in files(".py") if path.stem != "__init__"}
    counts = Counter(folder for folder, _ in modules if folder not in FLAT_LISTS)
    assert {folder: count for folder, count in counts.items() if count > MOST_MODULES} == {}


def test_the_tests_mirror_the_package():
    folders = {path.parent for path in files(".py", root=TESTS) if path.parts[0] not in NOT_MIRRORS}
    assert [folder for folder in folders if not (PACKAGE / folder / "__init__.py").exists()] == []


def test_no_two_classes_have_one_name():
    homes = defaultdict(list)
    for path, tree in trees().items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(str(path))
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def calls(node, *names):
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in names


def is_sequence(node):
    is_text = isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
    return is_text or isinstance(node, ast.JoinedStr | ast.List | ast.Tuple | ast.ListComp)


def is_boolean(node):
    is_negation = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
    return is_negation or isinstance(node, ast.Compare) or calls(node, "bool", "isinstance", "any", "all")


def multiplies_by_a_boolean(node):
    """As far as the syntax shows: a boolean in a variable is missed."""
    if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult)):
        return False
    return any(map(is_sequence, (node.left, node.right))) and any(map(is_boolean, (node.left, node.right)))


@pytest.mark.parametrize(("source", "found"), [("'s' * (n > 1)", True), ("bool(x) * [x]", True), ("[0] * n", False)])
def test_a_multiplication_by_a_boolean_is_recognised(source, found):
    assert multiplies_by_a_boolean(ast.parse(source, mode="eval").body) == found


def test_no_text_or_list_is_multiplied_by_a_boolean():
    assert places_where(multiplies_by_a_boolean) == []


def test_nothing_calls_locals():
    assert places_where(lambda node: calls(node, "locals")) == []


def test_no_imports_run_in_a_circle():
    """Imports inside functions count too."""
    imported = {}
    for path, tree in trees().items():
        imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
        names = {
            name for node in imports for alias in node.names for name in (node.module, f"{node.module}.{alias.name}")
        }
        if path.suffix == ".py" and path.stem != "__init__":  # a package is named by every import of its modules
            imported[".".join(("dspsim", *path.with_suffix("").parts))] = names
    assert len(list(TopologicalSorter(imported).static_order())) > len(imported)
