"""Users' tensors: each form of file, and what is wrong with the wrong ones."""

import pickle

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from support import fault_of, refusal

import npusim

KERNEL = {"type": "flash_attention", "dtype": "bf16", "q_len": 5, "kv_len": 200, "heads": 2, "kv_heads": 1}
RNG = np.random.default_rng(0)
TENSORS = {
    "q": RNG.standard_normal((5, 2, 128)).astype(ml_dtypes.bfloat16),
    "k": RNG.standard_normal((4, 128, 1, 128)).astype(ml_dtypes.bfloat16),
    "v": RNG.standard_normal((4, 128, 1, 128)).astype(ml_dtypes.bfloat16),
    "block_table": np.array([[3, 1]], np.int32),
}
WIDE = {name: array.astype(np.int64 if name == "block_table" else np.float64) for name, array in TENSORS.items()}


def run(**inputs):
    return {"hardware": "ascend-910b2", "kernel": KERNEL, "inputs": inputs}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def o():
    return npusim.simulate(run(), TENSORS).outputs["o"]


def each_file(suffix, write, arrays=TENSORS):
    for name, array in arrays.items():
        write(f"{name}{suffix}", array)
    return {name: f"{name}{suffix}" for name in arrays}


def raw(path, array):
    array.tofile(path)


FORMS = {
    "npz": lambda: np.savez("all.npz", **WIDE) or "all.npz",
    "npz of bf16": lambda: np.savez_compressed("all.npz", **TENSORS) or "all.npz",
    "safetensors": lambda: safetensors.numpy.save_file(TENSORS, "all.safetensors") or "all.safetensors",
    "npy": lambda: each_file(".npy", np.save),
    "npy, big-endian and column-major": lambda: each_file(
        ".npy", lambda path, a: np.save(path, np.asfortranarray(a.astype(a.dtype.newbyteorder(">")))), WIDE
    ),
    "bin": lambda: each_file(".bin", raw),
    "bin of another type": lambda: {
        name: {"path": path, "dtype": str(WIDE[name].dtype), "shape": list(WIDE[name].shape)}
        for name, path in each_file(".bin", raw, WIDE).items()
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_file_forms_give_the_same_output(form, o):
    result = npusim.simulate(run(files=FORMS[form]()))
    assert result.outputs["o"].dtype == np.float32
    assert (result.outputs["o"] == o).all()
    assert result.summary["generated_inputs"] == []


def test_paths_count_from_the_config_that_names_them(tmp_path, o):
    (tmp_path / "job" / "data").mkdir(parents=True)
    np.savez("job/data/all.npz", **WIDE)
    (tmp_path / "job" / "fa.yaml").write_text(f"hardware: 910b2\nkernel: {KERNEL}\ninputs: {{files: data\\all.npz}}")
    assert (npusim.simulate("job/fa.yaml").outputs["o"] == o).all()


def test_torch_tensors(o):
    torch = pytest.importorskip("torch")
    tensors = {name: torch.from_numpy(WIDE[name]).to(torch.bfloat16).requires_grad_() for name in "qkv"}
    assert (npusim.simulate(run(), tensors | {"block_table": torch.tensor([[3, 1]])}).outputs["o"] == o).all()


def test_the_callers_arrays_are_not_changed():
    mine = {name: array.copy() for name, array in TENSORS.items()}
    npusim.simulate(run(), mine).tables["block_table"][...] = 0
    assert all((mine[name] == TENSORS[name]).all() and mine[name].flags.writeable for name in mine)


def test_each_drawn_tensor_has_its_own_stream():
    drawn, timing_only = npusim.simulate(run()), npusim.simulate(run() | {"simulation": {"numerics": False}})
    assert (drawn.tables["block_table"] == timing_only.tables["block_table"]).all()
    same_table = npusim.simulate(run(), drawn.tables)
    assert same_table.summary["generated_inputs"] == ["q", "k", "v"]
    assert (same_table.outputs["o"] == drawn.outputs["o"]).all()
    assert (npusim.simulate(run(seed=1)).outputs["o"] != drawn.outputs["o"]).any()


def test_expected_outputs_are_checked_as_well(o):
    o.tofile("golden.bin")
    golden = {"o": {"path": "golden.bin", "dtype": "fp32"}}
    assert npusim.simulate(run(expected=golden), TENSORS).summary["numerics"]["expected"]["o"]["max_abs_error"] == 0
    for wrong in (o[4, 1, 7] + 0.1, np.nan):
        other = o.copy()
        other[4, 1, 7] = wrong
        other.tofile("golden.bin")
        fault = fault_of(run(expected=golden), TENSORS)
        assert [finding.kind for finding in fault.findings] == ["mismatch"]
        assert "differs from inputs.expected" in str(fault)
        assert "o[4, 1, 7]" in str(fault)
        assert fault.result.summary["numerics"]["passed"] is False


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"q": WIDE["q"][:4]}, "q has shape [4, 2, 128]; the kernel needs [5, 2, 128]"),
        ({"k": WIDE["k"][:, :64]}, "k has shape [4, 64, 1, 128]; the kernel needs [4, 128, 1, 128]"),
        ({"q": WIDE["q"].astype(int)}, "q has type int64; it must be a float type"),
        ({"q": WIDE["q"] * 1e300}, "at [0, 0, 0], which is out of range for bf16"),
        (
            {"block_table": np.array([[3, 4]])},
            "block_table[0][1] = 4: is out of range: the pool has 4 pages, so it must be 0 to 3",
        ),
        ({"block_table": np.array([[-1, 0]])}, "block_table[0][0] = -1: is out of range"),
        ({"block_table": np.array([[2**32, 0]])}, "has 4294967296 at [0, 0], which is out of range for int32"),
        ({"block_table": np.array([[3.0, 1.0]])}, "it must be an integer type"),
        ({"block_table": np.array([[3]])}, "block_table has shape [1, 1]; the kernel needs [1, 2]"),
        ({"block_table": None}, "k is given without block_table"),
        ({"querry": WIDE["q"]}, "querry is not an input of this kernel"),
        ({"q": np.array([{}], object)}, "pickled Python objects, which are never loaded"),
    ],
)
def test_a_wrong_tensor_is_named_with_its_file_and_line(change, message, tmp_path):
    np.savez("all.npz", **{name: array for name, array in (WIDE | change).items() if array is not None})
    (tmp_path / "fa.yaml").write_text(f"hardware: 910b2\nkernel: {KERNEL}\ninputs:\n  files: all.npz")
    said = refusal("fa.yaml")
    assert said.startswith("fa.yaml:4: inputs.files = '")
    assert "all.npz" in said
    assert message in said


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("q.npy", None, "No such file"),
        ("q.npy", b"", "not in numpy's format"),
        ("q.npy", pickle.dumps(np.zeros(3)), "a pickle is never loaded"),
        ("q.npy", b"\x93NUMPY\x01\x00\x10\x00{'descr': [[[[[[", "cannot be read"),
        ("q.npz", b"PK\x03\x04 cut short", "cannot be read"),
        ("q.safetensors", b"nonsense", "cannot be read"),
        ("q.pt", b"PK", "pickles, such as .pt, are never loaded"),
        ("q.bin", b"\0" * 100, "q has 100 bytes, but bf16[5, 2, 128] takes 2560"),
        ("q.bin", b"\0" * 5120, "[5, 2, 128]. It was read as raw bfloat16; {path, dtype, shape} says otherwise"),
    ],
)
def test_unreadable_files(name, content, message, tmp_path):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    assert message in refusal(run(files={"q": name}))


def test_files_that_would_be_misread_in_silence():
    np.savez("other.npz", k=WIDE["q"])
    assert "holds ['k'], but no tensor named q" in refusal(run(files={"q": "other.npz"}))
    np.save("q.npy", WIDE["q"].astype(ml_dtypes.float8_e4m3fnuz))
    assert "has a one-byte type that its file does not name" in refusal(run(files={"q": "q.npy"}))
    files = each_file(".bin", raw, TENSORS | {"k": WIDE["k"].astype(np.float32)})
    assert "k looks like fp32, not bf16" in refusal(run(files=files))
