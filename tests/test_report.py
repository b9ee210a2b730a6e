"""The HTML page and the notebook's card."""

import os
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from matplotlib.image import imread
from support import command, config, fault_of, sketch

import npusim

HOSTILE = "<script>document.title=1</script><img src=x>[bold]$_$\x1b[2J"
SHOWN = HOSTILE.replace("\x1b", r"\x1b")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def hostile(hangs=False):
    def launch(launch):
        ub = launch.buffer("UB", "ub", (4096,), "fp32")

        def vector(core):
            with core.labelled(HOSTILE):
                core.exp(ub, ub)
                if hangs:
                    core.cross_wait(0)

        launch.start(vector=vector, groups=1)

    return config(sketch(launch), {"name": HOSTILE})


def written(result, folder):
    result.save(folder / "run")
    status = command("report", folder / "run", "-o", folder / "page.html").status
    assert status == (result.summary["status"] == "fault")
    return (folder / "page.html").read_text(encoding="utf-8")


def assert_text_stays_text(html):
    page = Page(html)
    assert not page.tags & {"script", "link", "iframe"}
    assert all(source.startswith("data:image/png;base64,") for source in page.sources)
    assert f"sketch on {SHOWN}" in page.text
    assert f"stage {SHOWN}" in page.text
    assert "\x1b" not in html
    return page


def test_users_text_stays_text(tmp_path, monkeypatch):
    result = npusim.simulate(hostile())
    assert len(assert_text_stays_text(written(result, tmp_path)).sources) == 2  # the timeline and the buffers
    card = assert_text_stays_text(result._repr_html_())
    assert f"{result.time_us:.2f} us" in card.text
    assert not card.tags & {"html", "body"}
    monkeypatch.setenv("COLUMNS", "300")
    assert f"in stage {SHOWN}" in command("explain", tmp_path / "run").out


def test_a_hang_shows_its_findings():
    assert "error: deadlock" in assert_text_stays_text(fault_of(hostile(hangs=True)).result._repr_html_()).text


def test_the_file_is_checked_before_the_run(tmp_path):
    assert "must end in .html" in command("report", "no_such_config", "-o", tmp_path / "summary.json").err


def browse(path, *options):
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync" + " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)  # root has no sandbox
    profile = f"--user-data-dir={path.parent / 'profile'}"
    arguments = ["chromium", *(f"--{flag}" for flag in flags.split()), profile, *options, path.as_uri()]
    return subprocess.run(arguments, capture_output=True, check=True, timeout=120).stdout.decode()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_in_a_browser(tmp_path):
    attention = {"type": "flash_attention", "heads": 4, "q_len": 256, "kv_len": 1024}
    written(npusim.simulate(config(attention, {"name": HOSTILE})), tmp_path)
    shot = tmp_path / "shot.png"
    page = Page(browse(tmp_path / "page.html", "--dump-dom", f"--screenshot={shot}", "--window-size=1300,3000"))
    assert "script" not in page.tags
    assert len(page.sources) == 3
    for words in (SHOWN, "passed", "Why it takes this long", "Critical path by cause", "Roofline", "no findings"):
        assert words in page.text
    pixels = np.rint(imread(shot)[..., :3] * 255)
    for stage_colour in ((0xE6, 0x9F, 0x00), (0x00, 0x9E, 0x73)):  # so the timeline was decoded and drawn
        assert (np.abs(pixels - stage_colour).max(axis=-1) < 4).sum() > 1000


@pytest.mark.slow
def test_the_page_of_a_hang_has_its_timeline(tmp_path):
    page = assert_text_stays_text(written(fault_of(hostile(hangs=True)).result, tmp_path))
    assert "error: deadlock" in page.text
    assert len(page.sources) == 2
