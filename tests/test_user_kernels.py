"""Starting, copying and loading a user's kernel, and what its mistakes look like."""

import os
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from support import command, fault_of, refusal

import npusim
from npusim.kernels import BUILT_IN
from npusim.run import starters
from npusim.run.config import load_config
from npusim.run.document import read_document

BASE = """\
from npusim.lang import *

class Base(Kernel):
    out: str = "fp32"

    def inputs(self, given):
        return {"x": Input((2, 64), "fp32")}

    def outputs(self, inputs):
        return {"y": Output((2, 64), self.out)}

    def launch(self, launch):
        x, junk = (launch.buffer("UB", name, (64,), "fp32") for name in ("x", "junk"))
        y = launch.buffer("UB", "y", (64,), self.out)

        def program(core):
            core.copy(x, launch.tensors["x"][core.sub_index])
            core.sync("MTE2_V", 0)
            with core.chained():
                self.body(core, x, junk, y)
            core.sync("V_MTE3", 0)
            core.copy(launch.tensors["y"][core.sub_index], y)

        launch.start(vector=program, groups=1)

    def body(self, core, x, junk, y):
        core.copy(y, x)
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def config_of(kind, **keys):
    return {"hardware": "ascend-910b2", "kernel": {"type": kind, **keys}}


def kernel_with(members, **keys):
    """The members start on line 6 of k.py."""
    head = "import sys\nimport numpy as np, pydantic\nfrom base import *\n\nclass K(Base):\n"
    write({"base.py": BASE, "k.py": head + textwrap.indent(members, "    ")})
    return config_of("k.py:K", **keys)


def lines_of(finding):
    return [f"{Path(at.file).name}:{at.line}" for at in finding.locations if at.file]


def test_my_kernel_is_listed_and_runs_at_once():
    assert "my_kernel" in command("list").out
    assert command("init", "my_kernel").status == 0
    assert sorted(os.listdir()) == ["my_kernel.py", "my_kernel.yaml"]
    result = npusim.simulate("my_kernel.yaml")
    assert result.summary["numerics"]["passed"] and not result.findings
    assert command("init", "my_kernel", "-o", "a: b.v2.yaml").status == 0
    assert command("run", "a: b.v2.yaml", "--set", "kernel.length=5").status == 0


@pytest.mark.parametrize(
    ("name", "mine"),
    [
        ("my_kernel", "my_kernel.py"),
        ("my_kernel", "my_kernel.yaml"),
        ("flash_attention", "flash_attention.yaml"),
        ("flash_attention", "flash_attention_src"),
    ],
)
def test_init_replaces_nothing_and_leaves_no_half(name, mine):
    write({mine: "mine"})
    status, _, err = command("init", name)
    assert (status, os.listdir(), Path(mine).read_text()) == (2, [mine], "mine")
    assert mine in err


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_kernel_can_be_copied(name):
    assert command("init", name, "--source", "-o", "mine.yaml").status == 0
    kernel = load_config("mine.yaml")[0].kernel
    assert Path(sys.modules[type(kernel).__module__].__file__).is_relative_to(Path.cwd())


def test_a_copy_takes_only_the_files_that_the_kernel_imports(tmp_path, monkeypatch):
    reached = {
        "a/__init__.py": "from .extra import X",
        "a/extra.py": "",
        "a/kernel.py": "from . import cube\nfrom ..shared import X\ndef late():\n    from .sub.deep import Y",
        "a/cube.py": "from .kernel import K",
        "a/sub/__init__.py": "",
        "a/sub/deep.py": "from ...b import *",
        "b/__init__.py": "",
        "shared.py": "import numpy",
    }
    unused = dict.fromkeys(["__init__.py", "a/gpu/__init__.py", "a/gpu/kernel.py", "a/sub/other.py", "b/c.py"], "")
    for name, text in (reached | unused).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(starters, "_KERNELS", tmp_path)
    assert sorted(file.as_posix() for file in starters._sources(Path("a/kernel"))) == sorted(reached)


@pytest.mark.parametrize("schedule", [{}, {"style": "pto"}])
def test_a_copy_equals_the_built_in_until_it_is_edited(schedule):
    assert command("init", "flash_attention").status == 0
    kind = read_document(Path("flash_attention.yaml"), "").data["kernel"]["type"]
    keys = {"q_len": 256, "kv_len": 256, "heads": 1, "schedule": schedule}
    copy, built_in = (npusim.simulate(config_of(each, **keys)) for each in (kind, "flash_attention"))
    assert copy.cycles == built_in.cycles and np.array_equal(copy.outputs["o"], built_in.outputs["o"])
    shared = Path("flash_attention_src/idioms.py")
    shared.write_text(shared.read_text().replace("    core.mmad(", "    core.scalar_work(cycles=5000)\n    core.mmad("))
    assert npusim.simulate(config_of(kind, **keys)).cycles > built_in.cycles
    assert npusim.simulate(config_of("flash_attention", **keys)).cycles == built_in.cycles


@pytest.mark.parametrize(
    ("script", "statement"),
    [
        ("k.py", "from helper import SIZE"),
        ("k.v2.py", "import helper; SIZE = helper.SIZE"),
        ("pack/k.py", "from .helper import SIZE"),
        ("pack/k.py", "import pack.helper; SIZE = pack.helper.SIZE"),
    ],
)
def test_imports_are_fresh_and_private(script, statement):
    path = sys.path.copy()
    for folder, size in (("a", 1), ("a", 2), ("b", 3)):  # of one length, and within a second
        home = Path(folder, script).parent
        late = f"    def size(self):\n        {statement}\n        return SIZE\n"
        write({f"{folder}/{script}": BASE + late, home / "helper.py": f"SIZE = {size}"})
        write({home / "__init__.py": ""} if "pack" in script else {})
        assert load_config(config_of(f"{folder}/{script}:Base"))[0].kernel.size() == size
    assert sys.path == path and "helper" not in sys.modules and not list(Path().rglob("__pycache__"))


@pytest.mark.parametrize("mistake", ["1 / 0", "def (", "import no_such_module", "raise SystemExit"])
def test_a_sibling_that_cannot_be_loaded_is_named(mistake):
    write({"k.py": "import helper", "helper.py": f"\n{mistake}"})
    assert "helper.py:2: cannot be loaded" in refusal(config_of("k.py:K"))


def test_a_missing_method_and_a_broken_validator_are_bad_input():
    assert "class K has no method launch(self, launch)" in refusal(kernel_with("launch = Kernel.launch"))
    validator = "@pydantic.model_validator(mode='after')\ndef check(self): 1 / 0"
    assert "k.py:7: cannot check its keys: ZeroDivisionError" in refusal(kernel_with(validator))


@pytest.mark.parametrize(
    ("members", "kind", "words"),
    [
        ("def launch(self, launch): launch.tensors['q']", "exception", "KeyError: 'q'"),
        ("def launch(self, launch): sys.exit(0)", "exception", "SystemExit"),
        ("def reference(self, inputs): np.linalg.inv(inputs['x'])", "exception", "LinAlgError"),
        ("def inputs(self): pass", "exception", "takes 1 positional argument"),
        ("def reference(self, inputs): return inputs['x']", "illegal", "reference must return a dict"),
        ("def inputs(self, given): return {'x': Input((2, 64), 'float32')}", "illegal", "dtype='float32'"),
        ("def inputs(self, given): return {'x': Input(64, 'fp32')}", "illegal", "a tuple as the shape"),
        ("def outputs(self, inputs): return [Output((2, 64), 'fp32')]", "illegal", "outputs must return a dict"),
        ("def flops(self): return 5", "illegal", "a count and a type"),
        ("def instruction_estimate(self): pass", "illegal", "must return a count"),
    ],
)
def test_a_mistake_in_host_code_shows_its_line_alone(members, kind, words):
    [finding] = fault_of(kernel_with(members)).findings
    assert (finding.kind, lines_of(finding)) == (kind, ["k.py:6"])
    assert words in finding.message


@pytest.mark.parametrize(("index", "kind"), [("1 // 0", "exception"), ("i", "out_of_bounds")])
def test_a_mistake_in_a_stage_has_its_core_and_callers(index, kind):
    members = f"""\
def launch(self, launch):
    row = launch.buffer("UB", "row", (64,), "fp32")
    @stage()
    def load(core, i: Index):
        core.copy(row, launch.tensors["x"][{index}])
    launch.start(vector=lambda core: load(core, 2))"""
    [finding] = fault_of(kernel_with(members)).findings
    assert (finding.kind, lines_of(finding)) == (kind, ["k.py:10", "k.py:11"])
    assert (finding.locations[0].core, finding.locations[0].stage) == ("vector0.0", "load")


def test_a_generator_that_is_yielded_rather_than_run_is_a_fault():
    members = "def launch(self, launch): launch.start(vector=self.outer)\ndef outer(self, core): yield self.inner()\n"
    [finding] = fault_of(kernel_with(members + "def inner(self): yield")).findings
    assert "`yield from`" in finding.message and lines_of(finding) == ["k.py:7"]


@pytest.mark.parametrize(
    ("body", "out", "kind", "line"),
    [
        ("core.ln(y, x)", "fp32", "nan", "k.py:6"),
        ("core.muls(x, x, 1e9); core.cast(y, x)", "fp16", "nan", "k.py:6"),
        ("core.cast(y, junk)", "bf16", "uninitialized", "k.py:6"),
        ("core.cast(y, junk)", "int32", "uninitialized", "k.py:6"),
        ("pass", "int32", "uninitialized", "base.py:22"),
        ("pass", "bool", "uninitialized", "base.py:22"),
    ],
)
def test_a_bad_value_is_traced_to_its_origin(body, out, kind, line):
    [finding] = fault_of(kernel_with(f"def body(self, core, x, junk, y): {body}", out=out)).findings
    assert (finding.kind, lines_of(finding)) == (kind, [line])


def test_minus_infinity_is_a_warning_unless_the_reference_has_it():
    body = "def body(self, core, x, junk, y): core.duplicate(x, 0); core.ln(y, x)\n"
    [finding] = npusim.simulate(kernel_with(body)).findings
    assert (finding.kind, finding.severity, lines_of(finding)) == ("nan", "warning", ["k.py:6"])
    reference = "def reference(self, inputs): return {'y': np.full((2, 64), -np.inf)}"
    assert not npusim.simulate(kernel_with(body + reference)).findings


def test_a_deadlock_names_sets_that_lie_past_a_yield():
    members = """\
def launch(self, launch):
    def program(core, mine, theirs):
        core.cross_wait(theirs)
        yield
        core.cross_set(mine, "MTE2")
    launch.start(cube=lambda core: program(core, 0, 1), vector=lambda core: program(core, 1, 0), groups=1)"""
    [finding] = fault_of(kernel_with(members)).findings
    assert lines_of(finding) == ["k.py:8", "k.py:10"] * 2


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("core.cross_wait(0); core.cross_set(0, 'V', 1)", "its own core has not set it before this wait"),
        ("core.wait_flag('MTE3_V', 0); core.sync('V_MTE3', 1); core.set_flag('MTE3_V', 0)", "see flags_free"),
    ],
)
def test_a_deadlock_within_a_core_says_so(body, words):
    assert words in fault_of(kernel_with(f"def body(self, core, x, junk, y): {body}")).findings[0].message
