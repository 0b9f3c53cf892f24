import os
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest

import dspsim
from dspsim.analysis.comparison.maps import HIGHER, LOWER
from dspsim.api.program import executable_of
from dspsim.program.records import ProgramSpec
from support.faulty_device import DEVICE, bundled, dump_of, run_device
from support.small_programs import linear_chain

# Chrome comes first: Ubuntu 24.04 denies a Chromium that was merely unpacked, as on hosted runners, its sandbox.
CHROMIUM = shutil.which("google-chrome") or shutil.which("chromium") or shutil.which("chromium-browser")

# The page allows no script, so a frame around it looks at what the browser made of it.
PROBE = """<iframe src="page.html" width="1200" height="800" onload="
const page = this.contentDocument, all = query => [...page.querySelectorAll(query)];
const shown = () => all('.steps tbody tr').filter(row => row.offsetHeight).length, before = shown();
page.getElementById('hide').click();
const root = page.documentElement, maps = all('img').filter(image => image.naturalWidth == 32).length;
const links = all('svg a').filter(link => page.getElementById(link.getAttribute('href').slice(1))).length;
document.title = [before, shown(), maps, links, root.scrollWidth <= root.clientWidth].join(' ')"></iframe>"""


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_page_needs_no_other_file(command, tmp_path):
    dump = dump_of("kws.differs")
    evidence = "--etdump", dump["etdump"], "--debug-buffer", dump["debug_buffer"]
    assert command("verify", DEVICE / "kws.bpte", *evidence, "--html", tmp_path / "page.html")[0] == 1
    page = Page((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert page.addresses and all(address.startswith(("#", "data:image/png")) for address in page.addresses)
    assert (page.tags.count("img"), page.tags.count("svg")) == (2, 1) and "is flipped" in page.text


def test_names_from_a_file_stay_text():
    program, inputs = linear_chain(2)
    name = '</title><script>alert(1)</script>"\x1b[2J'
    renamed = dspsim.Program(ProgramSpec([executable_of(program).spec.methods[0]._replace(name=name)]))
    verdict = dspsim.diff(renamed, inputs, against="reference")
    verdict.notes.append(name)
    page = Page(verdict.to_html())
    assert "script" not in page.tags and page.text.count("<script>alert(1)") == 3
    assert "\x1b" not in page.text + str(verdict)


def test_maps_show_channel_place_and_direction():
    def fault(site):
        wrong = np.clip(site.right, -128, 127).astype(int)
        wrong[0, 2, 0, 4] += 1
        wrong[0, 9, 24, 1] -= 1
        return wrong

    program, inputs = bundled("kws")
    verdict = dspsim.verify(program, trace=run_device(program, inputs, {1: fault})[0])
    channels, image = (picture.cells for picture in verdict.mismatches[0].difference.maps)
    assert (channels.shape, channels[2, 4], channels[9, 121], np.count_nonzero(channels)) == (
        (16, 125),
        HIGHER,
        LOWER,
        2,
    )
    assert (image.shape, image[0, 4], image[24, 1], np.count_nonzero(image)) == ((25, 5), HIGHER, LOWER, 2)


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_a_browser_shows_a_network_of_hundreds_of_instructions(tmp_path):
    verdict = dspsim.diff(*linear_chain(300, rows=4), against="reference")
    count = len(verdict.mismatches)
    assert 20 < count < 280
    (tmp_path / "page.html").write_text(verdict.to_html(), encoding="utf-8")
    (tmp_path / "probe.html").write_text(PROBE)
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [CHROMIUM, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "probe.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert f"<title>300 {count} {count} {count} true</title>" in shown
