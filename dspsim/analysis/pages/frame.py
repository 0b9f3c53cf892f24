"""The frame of a report's page, which has no script and no reference to any other file.

Every function here escapes the text that it is given, except for the sections of `page`, which are HTML.
"""

from collections.abc import Container, Iterable, Mapping, Sequence
from html import escape
from typing import NamedTuple

from dspsim.analysis.pages.style import STYLE
from dspsim.api.executable import Executable
from dspsim.errors import printable
from dspsim.program.records import MethodSpec
from dspsim.targets.target import Target
from dspsim.text.words import one_line

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


class Provenance(NamedTuple):
    """What a report is about. The fields are also its JSON keys."""

    program: str
    sha256: str | None  # of the file
    method: str
    target: str
    release: str

    @classmethod
    def of(cls, executable: Executable, spec: MethodSpec, target: Target) -> "Provenance":
        file = executable.spec.file
        name, checksum = (file.name, file.sha256) if file else ("a program", None)
        return cls(one_line(name), checksum, spec.name, target.name, target.release.name)

    @property
    def subject(self) -> str:
        return f"{self.program}, method {self.method!r}, on {self.target} (ExecuTorch {self.release})"

    @property
    def lines(self) -> list[str]:
        """For the head of a page."""
        return [self.subject, f"SHA-256 {self.sha256}"] if self.sha256 else [self.subject]


def escaped(value: object) -> str:
    return escape(printable(str(value)))


def page(headline: str, status: str, about: Iterable[str], sections: Mapping[str, str]) -> str:
    """`status` colours the headline's first word: "match", "tolerated", "mismatch" or "unchecked".

    A section that is empty is left out.
    """
    word, _, rest = headline.partition(" ")
    shown = list(enumerate(name for name, html in sections.items() if html))
    body = "\n".join(f'<section id="part{n}"><h2>{escaped(name)}</h2>\n{sections[name]}</section>' for n, name in shown)
    links = "".join(f'<a href="#part{n}">{escaped(name)}</a>' for n, name in shown)
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{escaped(headline)}</title><style>{STYLE}</style></head><body>
<header class="{status}"><h1><b>{escaped(word)}</b> {escaped(rest)}</h1>
{"".join(f"<p>{escaped(line)}</p>" for line in about)}</header>
<nav>{links}</nav>
{body}
</body></html>
"""


def for_notebook(html: str) -> str:
    """For `_repr_html_`. A frame keeps the page's style from the notebook's, and there its links would lead away."""
    inner = html.replace("</style>", "nav { display: none }</style>", 1)
    return f'<iframe sandbox srcdoc="{escape(inner)}" style="width: 100%; height: 720px; border: 0"></iframe>'


def bullets(lines: Sequence[str]) -> str:
    return f"<ul>{''.join(f'<li>{escaped(line)}</li>' for line in lines)}</ul>" if lines else ""


def html_table(
    header: Sequence[str], rows: Sequence[Sequence[object]], numeric: Container[str] = (), classes: Sequence[str] = ()
) -> str:
    """Empty columns are left out, and those named in `numeric` align to the right. `classes` are the rows'."""
    if not rows:
        return ""
    shown = [column for column in range(len(header)) if any(str(row[column]) for row in rows)]

    def cells(row: Sequence[object], tag: str) -> str:
        starts = [f'<{tag} class="number">' if name in numeric else f"<{tag}>" for name in header]
        return "".join(f"{starts[column]}{escaped(row[column])}</{tag}>" for column in shown)

    kinds = classes or [""] * len(rows)
    body = "\n".join(f'<tr class="{kind}">{cells(row, "td")}</tr>' for row, kind in zip(rows, kinds, strict=True))
    head = f"<thead><tr>{cells(header, 'th')}</tr></thead>"
    return f'<div class="scroll"><table class="listing">{head}<tbody>\n{body}</tbody></table></div>'
