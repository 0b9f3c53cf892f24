"""Runs the manual's examples, a page at a time, and holds the manual to the public interface.

A `console` block shows commands with their output, in which a line of ... stands for any lines. A comment before a
block can say `not run`, or `file: NAME` for one that later examples use.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

import dspsim
from dspsim import onednn
from dspsim.cli import COMMANDS
from support import ROOT
from support.command_line import command
from support.platforms import HAS_LINKS, WINDOWS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OTHER_PAGES = [ROOT / "CONTRIBUTING.md", ROOT / "NOTICE.md", ROOT / "models" / "README.md"]
OTHER_PAGES += sorted((ROOT / "tests" / "data").rglob("README.md"))
BLOCK = re.compile(r"(?:<!-- ([^\n]*) -->\n)?```(\w+)\n(.*?)```", re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


def examples(page):
    blocks = BLOCK.findall(text_of(page)) if page.name != "testing.md" else []  # tests/matrix runs its recipe
    runnable = ("python", "console", "sh", "jsonc")
    return [block for block in blocks if block[0].startswith("file: ") or (not block[0] and block[1] in runnable)]


def shell(line):
    """Returns what it printed. A mismatch is a result too."""
    program, *arguments = shlex.split(line, comments=True)
    if WINDOWS and (program == "cc" or "tests/fuzz/run.py" in arguments):
        pytest.skip(f"needs POSIX: {line}")
    if [program, *arguments[:1]] == ["mkdir", "-p"]:  # Windows has neither this program nor the next
        return os.makedirs(arguments[1], exist_ok=True)
    if [program, *arguments[:1]] == ["cp", "-r"]:
        return shutil.copytree(*arguments[1:], dirs_exist_ok=True)
    if program != "dspsim":
        return subprocess.check_output([sys.executable if program == "python" else program, *arguments], text=True)
    outcome = command(*arguments)
    assert outcome.status in (0, 1), outcome.err
    return outcome.out + outcome.err


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    for folder in ("models", "tests"):
        (os.symlink if HAS_LINKS else shutil.copytree)(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    names = {}
    for comment, language, code in examples(page):
        if comment:
            (tmp_path / comment.removeprefix("file: ")).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(code, names)
        elif language == "jsonc":
            (tmp_path / "example.json").write_text(code, encoding="utf-8")
            shell("dspsim run example.json")
        elif language == "sh":
            for line in code.splitlines():
                shell(line)
        else:
            for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE):
                printed, pieces = shell(line), re.split(r"(?m)^\.\.\.\n", shown)
                assert re.fullmatch(".*".join(map(re.escape, pieces)), printed, re.DOTALL), printed


@pytest.mark.parametrize("page", [*PAGES, *OTHER_PAGES], ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)(?:#([^)]*))?\)", BLOCK.sub("", text_of(page))):
        linked = page.parent / path if path else page
        assert linked.exists()
        headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", text_of(linked))) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in text_of(PAGES[0])] == []


def test_every_public_name_and_command_is_documented():
    api, commands = text_of(ROOT / "docs" / "python-api.md"), text_of(ROOT / "docs" / "command-line.md")
    members = [f"{kind.__name__}.{name}" for kind in (dspsim.Program, dspsim.Method) for name in vars(kind)]
    public = [*dspsim.__all__, *(f"onednn.{name}" for name in onednn.__all__), *(m for m in members if "._" not in m)]
    assert [name for name in public if not re.search(rf"`{re.escape(name)}[`(]", api)] == []
    assert [name for name in COMMANDS if f"| `{name} " not in commands] == []
