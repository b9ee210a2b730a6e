"""The tutorial's kernels, and that its page and the API's reference match the code."""

import inspect
import re
import shutil

import pytest
from pydantic import BaseModel
from support import ROOT, fault_of

import npusim
from npusim import lang

FOLDER = ROOT / "examples" / "tutorial"


def test_each_step_is_right_and_double_buffering_pays():
    results = {path.stem: npusim.simulate(path) for path in FOLDER.glob("*.yaml")}
    assert results.keys() == {"add", "double_buffered", "fused"}
    assert all(result.summary["numerics"]["passed"] and not result.findings for result in results.values())
    assert results["double_buffered"].cycles < results["add"].cycles
    assert len((FOLDER / "fused.py").read_text().splitlines()) < 120


def test_the_fused_kernel_reuses_its_slots_safely():
    kernel = {"type": f"{FOLDER}/fused.py:MatmulSilu", "m": 384, "n": 384, "k": 384}
    result = npusim.simulate({"hardware": {"base": "ascend-910b2", "cube_cores": 2}, "kernel": kernel})
    assert result.summary["numerics"]["passed"] and not result.findings


def test_the_page_shows_the_files():
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text(), re.DOTALL)
    scripts = {path.read_text() for path in FOLDER.glob("*.py")}
    assert scripts | {(FOLDER / "add.yaml").read_text()} <= {text for _, text in blocks}
    assert {text for language, text in blocks if language == "python"} <= scripts


@pytest.mark.parametrize(
    ("name", "old", "new", "kind"),
    [
        ("add", 'core.sync("MTE2_V", 0)', "", "race"),
        ("fused", 'READY, "FIX"', 'READY, "M"', "race"),
        ("fused", "for _ in BOTH:  # no flag", "for _ in ():  # no flag", "flag"),
    ],
)
def test_the_mistakes_that_the_page_suggests_are_found(name, old, new, kind, tmp_path):
    shutil.copy(FOLDER / f"{name}.yaml", tmp_path)
    (tmp_path / f"{name}.py").write_text((FOLDER / f"{name}.py").read_text().replace(old, new))
    with (tmp_path / f"{name}.yaml").open("a") as file:
        file.write("simulation: {numerics: false}")
    assert {each.kind for each in fault_of(tmp_path / f"{name}.yaml").findings if each.severity == "error"} == {kind}


def test_the_reference_has_every_export_and_public_method():
    pages = "kernel-api.md", "instructions.md", "ascend-950.md", "vector-functions.md"
    page = "".join((ROOT / "docs" / name).read_text() for name in pages)
    names = set(lang.__all__)
    for exported in (getattr(lang, name) for name in lang.__all__):
        for owner in exported.__mro__ if inspect.isclass(exported) else ():
            if owner.__module__.startswith("npusim"):
                members = vars(owner).items()
                names |= {name for name, each in members if inspect.isfunction(each) or isinstance(each, property)}
    public = {name for name in names - set(dir(BaseModel)) - {"model_post_init"} if not name.startswith("_")}
    assert {"mmad", "filling", "sub_index"} <= public
    assert [name for name in sorted(public | {"copy"}) if not re.search(rf"`@?{name}\b", page)] == []
    assert "runs Python code" in page
