"""Runs what the README and the docs tell users to run, page by page."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from ascendc_support import has_clang
from support import ROOT, command

from npusim.run.chips import resolve_chip
from npusim.run.config import load_config

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    if page.name.startswith("ascendc") and not has_clang():
        pytest.skip("Ascend C needs clang")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    names = {}
    for language, text in blocks(page):
        if named := re.match(r"# file: (\S+)\n", text):
            Path(named[1]).write_text(text[named.end() :])
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "yaml" and re.search(r"^(base|hardware):", text, re.MULTILINE):
            Path("block.yaml").write_text(text)
            (load_config if "kernel:" in text else resolve_chip)("block.yaml")
        elif language == "sh":
            for line in text.replace("\\\n", " ").splitlines():
                if line.startswith("npusim ") and (".cpp" not in line or has_clang()):
                    status = re.search(r"# exit (\d)", line)
                    outcome = command(*shlex.split(line, comments=True)[1:])
                    assert outcome.status == (int(status[1]) if status else 0), f"{line}\n{outcome.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []
