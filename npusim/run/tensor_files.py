"""Reads tensors from .npy, .npz, .safetensors and raw .bin files. Nothing is ever unpickled."""

import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from pathlib import Path
from tokenize import TokenError

import numpy as np

from npusim.errors import NO_VALUE, ConfigError, Key
from npusim.isa.dtypes import Array, numpy_dtype
from npusim.run.budget import require_memory
from npusim.run.config import TensorFile

_SAFETENSORS_TYPES = {"F16": "fp16", "BF16": "bf16", "F32": "fp32", "F64": "fp64", "F8_E4M3": "fp8", "BOOL": "bool"}
NOT_IN_NUMPY = {2: "bf16", 1: "fp8"}  # by item size
_UNREADABLE = (OSError, ValueError, EOFError, RuntimeError, TokenError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class Given:
    """A tensor that the user supplies. For a raw file `array` is None, because its type and shape come later."""

    name: str
    key: Key
    array: Array | None
    file: TensorFile | None = None

    def error(self, problem: str) -> ConfigError:
        return ConfigError(f"{self.name} {problem}", key=self.key, value=self.file.path if self.file else NO_VALUE)

    def read(self, shape: tuple[int, ...], dtype: str) -> Array:
        """The first dimension of a raw file may differ from `shape`, because a cache may have any number of pages."""
        if self.array is not None:
            return self.array
        assert self.file
        dtype, wanted = self.file.dtype or dtype, tuple(self.file.shape or shape)
        if dtype == "fp4":
            raise self.error("is fp4, which is not read from raw files; give its values as floats, in a .npy file")
        item = numpy_dtype(dtype)
        row_bytes, nbytes = prod(wanted[1:]) * item.itemsize, os.path.getsize(self.file.path)
        if not nbytes or nbytes % row_bytes or (self.file.shape and nbytes != wanted[0] * row_bytes):
            raise self.error(
                f"has {nbytes} bytes, but {dtype}{list(wanted)} takes {wanted[0] * row_bytes}; "
                "for a file of another type or shape, write {path, dtype, shape}"
            )
        array = np.memmap(self.file.path, item, "r", shape=(nbytes // row_bytes, *wanted[1:]))
        if dtype in ("fp16", "bf16") and not self.file.dtype and len(array) % 2 == 0 and _looks_like_fp32(array):
            raise self.error(f"looks like fp32, not {dtype}; say which it is with {{path, dtype}}")
        return array


def _looks_like_fp32(halves: Array) -> bool:
    """Detects 16-bit values that were saved as fp32. They would otherwise pass for a cache with twice the pages."""
    bits = halves.reshape(-1)[:4096].view(np.uint16)
    return bool(not (bits[0::2] & 0x1FFF).any() and (bits[1::2] & 0x7F).any())


def read_tensors(files: str | Mapping[str, str | TensorFile] | None, key: Key) -> dict[str, Given]:
    if isinstance(files, str):
        if Path(files).suffix.lower() not in (".npz", ".safetensors"):
            problem = "must be a .npz or .safetensors file, or a mapping of tensor names to files"
            raise ConfigError(problem, key=key, value=files)
        return {name: Given(name, key, array, TensorFile(path=files)) for name, array in _load(files, key).items()}
    return {name: _read_tensor(name, file, (*key, name)) for name, file in (files or {}).items()}


def _read_tensor(name: str, file: str | TensorFile, key: Key) -> Given:
    file = TensorFile(path=file) if isinstance(file, str) else file
    arrays = _load(file.path, key)
    if Path(file.path).suffix.lower() == ".bin":
        return Given(name, key, None, file)
    nameless = Path(file.path).suffix.lower() == ".npy" or list(arrays) == ["arr_0"]
    if name not in arrays and not (nameless and len(arrays) == 1):
        raise ConfigError(f"holds {sorted(arrays)}, but no tensor named {name}", key=key, value=file.path)
    array = arrays.get(name, next(iter(arrays.values())))
    given = Given(name, key, array, file)
    if file.shape and list(array.shape) != file.shape:
        raise given.error(f"has shape {list(array.shape)}, not {file.shape}; only a .bin file needs `shape`")
    if file.dtype and array.dtype.kind in "uiV" and file.dtype == NOT_IN_NUMPY.get(array.itemsize):
        return Given(name, key, array.view(numpy_dtype(file.dtype)), file)  # a .npy file cannot record these types
    if file.dtype and array.dtype.newbyteorder("=") != numpy_dtype(file.dtype):
        raise given.error(f"has type {array.dtype}, not {file.dtype}; only a .bin file needs `dtype`")
    return given


def _load(path: str, key: Key) -> dict[str, Array]:
    """Returns the arrays in a file. For a raw file, it only checks that the file can be read."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".npy", ".npz", ".safetensors", ".bin"):
        problem = "must be a .npy, .npz, .safetensors or raw .bin file; pickles, such as .pt, are never loaded"
        raise ConfigError(problem, key=key, value=path)
    try:
        with open(path, "rb") as file:
            magic = file.read(6)
        if suffix == ".bin":
            return {}
        if suffix == ".safetensors":
            return _safetensors(path)
        if magic == b"\x93NUMPY":
            return {Path(path).stem: np.load(path, mmap_mode="r", allow_pickle=False)}
        if not magic.startswith(b"PK"):
            raise ValueError("it is not in numpy's format (a pickle is never loaded)")
        return read_npz(path)
    except ConfigError as error:
        raise ConfigError(error.problem, key=key, value=path) from None
    except _UNREADABLE as error:
        reason = getattr(error, "strerror", None) or str(error)
        if "object" in reason.lower():
            reason = "it holds pickled Python objects, which are never loaded; save plain numeric arrays"
        raise ConfigError(f"cannot be read: {reason}", key=key, value=path) from None


def read_npz(path: str | Path) -> dict[str, Array]:
    with zipfile.ZipFile(path) as archive:
        require_memory(sum(entry.file_size for entry in archive.infolist()), "use .npy files, which are memory-mapped")
        arrays = {}
        for entry in archive.namelist():
            with archive.open(entry) as file:
                try:
                    arrays[entry.removesuffix(".npy")] = np.lib.format.read_array(file, allow_pickle=False)
                except MemoryError:
                    raise ValueError(f"{entry} claims more data than the file holds") from None
        return arrays


def _safetensors(path: str) -> dict[str, Array]:
    import safetensors

    require_memory(2 * os.path.getsize(path), "use .npy files, which are memory-mapped")
    try:
        entries = safetensors.deserialize(Path(path).read_bytes())  # type: ignore[no-untyped-call, unused-ignore]
    except safetensors.SafetensorError as error:
        raise ValueError(error) from None
    arrays = {}
    for name, entry in sorted(entries):
        kind = entry["dtype"]
        if kind not in _SAFETENSORS_TYPES and kind[0] not in "IU":
            raise ValueError(f"{name} has type {kind}; the float types are F16, BF16, F32, F64 and F8_E4M3")
        dtype = _SAFETENSORS_TYPES.get(kind) or kind.replace("I", "int").replace("U", "uint")
        arrays[name] = np.frombuffer(entry["data"], numpy_dtype(dtype)).reshape(entry["shape"])
    return arrays
