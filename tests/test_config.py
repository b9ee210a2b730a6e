"""Config and hardware files: the forms that people save, and the message for each mistake."""

import json
import pickle

import jsonschema
import numpy as np
import pytest
from support import command, refusal

import npusim
from npusim.run import bundled, chips
from npusim.run.chips import preset, resolve_chip
from npusim.run.document import read_document

CLEAN = """\
hardware: ascend-910b2
kernel:
  type: flash_attention
  dtype: bf16
  q_len: 16
  kv_len: 4096
  heads: 4
  kv_heads: 2
  mask: causal
simulation:
  numerics: false
"""
DATA = {
    "hardware": "ascend-910b2",
    "kernel": {"type": "flash_attention", "dtype": "bf16", "q_len": 16, "kv_len": 4096}
    | {"heads": 4, "kv_heads": 2, "mask": "causal"},
    "simulation": {"numerics": False},
}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def clean_summary():
    return npusim.simulate(DATA).summary


def write(content, name="fa.yaml"):
    with open(name, "wb") as file:
        file.write(content if isinstance(content, bytes) else content.encode())
    return name


SAVED_FORMS = {
    "clean": CLEAN,
    "BOM": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a BOM": CLEAN.encode("utf-16-be"),
    "Windows-1252 comment": ("# 5 µs, café\n" + CLEAN).encode("cp1252"),
    "no-break spaces": CLEAN.replace(" ", "\xa0"),
    "quoted numbers": CLEAN.replace("4096", '"4096"').replace(": 16", ": '16'").replace("false", '"false"'),
    "underscores": CLEAN.replace("4096", "4_096"),
    "quoted underscores": CLEAN.replace("4096", "'4_096'"),
    "floats": CLEAN.replace("4096", "4096.0").replace(": 16", ": 1.6e1"),
    "capitals": CLEAN.replace("bf16", "BF16").replace("ascend-910b2", "Ascend910B2").replace("causal", "Causal"),
    "aliases": CLEAN.replace("bf16", "bfloat16").replace("flash_attention", "FlashAttention").replace("false", "no"),
    "JSON": json.dumps(DATA),
    "JSON with tabs": json.dumps(DATA, indent="\t"),
    "markers and empty sections": f"---\n{CLEAN}inputs:\n...\n",
    "merge key": CLEAN.replace("  heads: 4", "  <<: {heads: 4, kv_heads: 1}"),
    "hardware mapping": CLEAN.replace("ascend-910b2", "{base: 910B2}"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_files_as_people_save_them(form, clean_summary):
    assert npusim.simulate(write(SAVED_FORMS[form])).summary == clean_summary


def test_a_config_object_and_numpy_numbers(clean_summary):
    kernel = DATA["kernel"] | {"kv_len": np.int64(4096), "heads": np.int32(4)}
    assert npusim.simulate(npusim.Config(**DATA | {"kernel": kernel})).summary == clean_summary
    with pytest.raises(npusim.ConfigError, match=r"kernel\.heads = 0: must be at least 1"):
        npusim.Config(**DATA | {"kernel": kernel | {"heads": 0}})


def test_the_resolved_config_runs_again_as_it_stands(clean_summary):
    resolved = clean_summary["config"]
    assert resolved["kernel"]["schedule"].items() >= {"tile_q": 128, "softmax_rows": 16, "prelaunch": 2}.items()
    assert npusim.simulate(resolved).summary == clean_summary
    assert npusim.simulate(write(json.dumps(resolved), "resolved.json")).summary == clean_summary


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  heads", "  hedas", "fa.yaml:7: kernel.hedas = 4: unknown key; did you mean 'heads'? Allowed: type, "),
        (
            "simulation",
            "simulaton",
            "fa.yaml:10: simulaton = {'numerics': False}: unknown key; did you mean 'simulation'",
        ),
        ("  mask: causal", "  heads: 8", "fa.yaml:9: kernel.heads = 8: duplicate key: it is also at fa.yaml:7"),
        ("  heads: 4", "  heads: 5", "fa.yaml:7: kernel.heads = 5: must be a multiple of kv_heads (2)"),
        ("  heads: 4\n", "", "fa.yaml:2: kernel.heads: is required"),
        ("  heads: 4", "  heads: true", "fa.yaml:7: kernel.heads = True: must be a number"),
        ("  heads: 4", "  heads: 4.5", "fa.yaml:7: kernel.heads = 4.5: must be a whole number"),
        ("4096", "4,096", "fa.yaml:6: kernel.kv_len = '4,096': must be a whole number"),
        ("4096", "[50, 60]\n  batch: 3", "fa.yaml:6: kernel.kv_len = [50, 60]: has 2 entries, but the batch is 3"),
        ("4096", "\n    - 50\n    - -1", "fa.yaml:8: kernel.kv_len[1] = -1: must be at least "),
        ("bf16", "fp64", "fa.yaml:4: kernel.dtype = 'fp64': must be 'fp16' or 'bf16'"),
        ("causal", "", "fa.yaml:9: kernel.mask = (empty): must be 'none'"),
        (
            "flash_attention",
            "flash",
            "fa.yaml:3: kernel.type = 'flash': unknown kernel; did you mean 'flash_attention'",
        ),
        ("flash_attention", "mine.py:K", "mine.py:K': there is no file"),
        ("ascend-910b2", "ascend-920", "fa.yaml:1: hardware = 'ascend-920': unknown chip; did you mean"),
        ("ascend-910b2", "{base: 910b2, ub_kib: 0}", "fa.yaml:1: hardware.ub_kib = 0: must be at least 1"),
        ("ascend-910b2", "{ub_kib: 64}", "fa.yaml:1: hardware.clock_mhz: is required, unless `base` names a chip"),
        ("ascend-910b2", "chip.yaml", "chip.yaml': there is no such file"),
        (
            "numerics: false",
            "trace: {cores: [24]}",
            "fa.yaml:11: simulation.trace.cores = [24]: the chip's core groups",
        ),
        ("hardware", "format: 2\nhardware", "fa.yaml:1: format = 2: this npusim reads format 1"),
        ("  q_len", "\tq_len", "fa.yaml:5: not valid YAML: found character '\\t'"),
        (": 16", ": \x00", "fa.yaml:5: not valid YAML"),
        ("bf16", "!!python/object/apply:os.getcwd []", "fa.yaml:4: kernel.dtype: has the tag"),
        ("4096", "&a [*a]", "fa.yaml:6: kernel.kv_len[0]: the alias *a needs a complete anchor"),
        ("simulation", "---\nsimulation", "fa.yaml:10: a second YAML document"),
        (CLEAN, "", "fa.yaml:1: (empty): a config must be a mapping"),
    ],
)
def test_a_mistake_gets_one_message_with_its_place(old, new, message):
    status, out, err = command("run", write(CLEAN.replace(old, new)))
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("#" * 2**21, "the limit is 1 MiB"),
        ("a: " + "[" * 300 + "]" * 300, "the limit is 20 levels"),
        (BOMB, "the limit is 100000, with aliases expanded"),
    ],
    ids=["size", "nesting", "aliases"],
)
def test_limits(content, message):
    assert message in refusal(write(content))


@pytest.mark.parametrize(
    ("tokens", "simulation", "switch"),
    [(10**8, {"trace": False}, "--timing-only"), (10**6, {"numerics": False}, "simulation.trace: false")],
)
def test_a_run_that_cannot_fit_is_refused_with_the_switch_that_helps(tokens, simulation, switch):
    kernel = DATA["kernel"] | {"q_len": tokens, "kv_len": tokens, "heads": 256}
    message = refusal(DATA | {"kernel": kernel, "simulation": simulation})
    assert "GiB of memory" in message
    assert switch in message
    assert " and drop" not in message


def test_set_overrides_keys_and_takes_the_blame_for_its_own():
    settings = [
        "--set",
        "hardware.ub_kib=256",
        "--set",
        "kernel.kv_len=[64, 32]",
        "--set",
        "kernel.schedule.prelaunch=1",
    ]
    summary = json.loads(command("run", write(CLEAN), *settings, "--json").out)
    assert summary["hardware_changes"] == {"ub_kib": 256}
    assert summary["memory"]["buffers"]["UB"]["capacity_bytes"] == 256 * 1024
    assert (summary["config"]["kernel"]["batch"], summary["config"]["kernel"]["schedule"]["prelaunch"]) == (2, 1)
    assert command("run", "fa.yaml", "--set", "kernel.heads=x").err.startswith("error: --set: kernel.heads = 'x'")
    assert "key=value" in command("run", "fa.yaml", "--set", "heads").err


def test_hardware_files_build_on_each_other_from_their_own_folders(tmp_path):
    (tmp_path / "chips").mkdir()
    write("base: ascend-910b3\ngm_to_ub: {latency_cycles: {value: 9, grade: guess, source: me}}", "chips/a.yaml")
    write("base: a.yaml\nclock_mhz: 900", "chips/b.yaml")
    summary = npusim.simulate(write(CLEAN.replace("ascend-910b2", "chips/b.yaml"))).summary
    assert summary["hardware_changes"] == {"clock_mhz": 900, "gm_to_ub.latency_cycles": 9}
    assert (summary["config"]["hardware"]["name"], summary["config"]["hardware"]["cube_cores"]) == ("b", 20)
    write("base: ascend-910b3\nl2_mb: 3", "chips/a.yaml")
    assert "a.yaml:2: l2_mb = 3: unknown key; did you mean 'l2_mib'?" in refusal("fa.yaml")
    write("base: b.yaml", "chips/a.yaml")
    assert "is its own base" in refusal("fa.yaml")


@pytest.mark.parametrize(
    ("name", "tflops"),
    [
        ("ascend-910b1", 363.7),
        ("ascend-910b2", 353.9),
        ("ascend-910b3", 294.9),
        ("ascend-910b4", 270.3),
        ("ascend-910c", 353.9),
    ],
)
def test_presets_have_the_published_peak_and_a_grade_and_source_for_each_constant(name, tflops):
    def marked(node):
        if "value" in node:
            return node["grade"] in chips.GRADES and bool(node["source"])
        return all(isinstance(child, dict) and marked(child) for child in node.values())

    assert chips.preset(name).peak_tflops("fp16") == pytest.approx(tflops, abs=0.05)
    data = read_document(bundled.chips()[name], name).data
    assert marked({key: value for key, value in data.items() if key not in ("format", "name", "base")})


def test_the_schema_accepts_the_bundled_configs_and_refuses_a_wrong_one(clean_summary):
    schema = json.loads(command("schema").out)
    validator = jsonschema.validators.validator_for(schema)(schema)
    validator.check_schema(schema)
    validator.validate(clean_summary["config"])
    for name, path in bundled.configs().items():
        validator.validate(read_document(path, name).data)
    with pytest.raises(jsonschema.ValidationError):
        validator.validate(DATA | {"kernel": DATA["kernel"] | {"hedas": 1}})
    assert json.loads(command("schema", "flash_attention").out)["properties"]["dtype"]["default"] == "fp16"


def test_config_objects_copy_dump_and_validate_cleanly(recwarn):
    config = npusim.Config(**DATA)
    assert config.kernel.model_copy(update={"kv_len": 77}).kv_lens == [77]
    assert npusim.Config.model_validate(config.model_dump()).kernel.kv_len == 4096
    assert not recwarn
    with pytest.raises(npusim.ConfigError, match=r"^hardware: is required") as caught:
        npusim.Config.model_validate({})
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize("path", ["~no-such-user/a", "x" * 300])
def test_odd_paths_are_bad_input(path):
    for opening in (npusim.simulate, npusim.load):
        with pytest.raises(npusim.ConfigError):
            opening(path)


def whole_chip(**changes):
    return preset("ascend-910b2").model_dump(exclude={"base", "family"}) | changes


def test_a_chip_file_that_lacks_a_vector_cost_gets_that_of_its_family():
    own = {"fp32_cycles": 9, "fp16_cycles": 9, "latency_cycles": 9}
    chip = resolve_chip(whole_chip(vector_costs={"add": own}))
    assert chip.vector_costs.add.model_dump() == own
    assert chip.vector_costs.exp == preset("ascend-910b2").vector_costs.exp


def test_a_chip_may_name_its_family():
    assert resolve_chip(whole_chip(family="Ascend_A2")).family == resolve_chip(whole_chip()).family == "ascend-a2"
    with pytest.raises(npusim.ConfigError, match="unknown family; did you mean 'hopper'"):
        resolve_chip(whole_chip(family="hoper"))
    with pytest.raises(npusim.ConfigError, match="family = 'hopper': must be 'ascend-a2'"):
        resolve_chip({"base": "ascend-910b2", "family": "hopper"})
