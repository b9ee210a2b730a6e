"""The entries of a config's `kernels`."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from npusim.errors import NO_VALUE, ConfigError, choices
from npusim.kernels import ASCEND_C
from npusim.lang import Kernel

MAX_KERNELS = 1000
NAME_PATTERN = r"[A-Za-z_][\w-]{0,63}"


@dataclass(frozen=True)
class Step:
    name: str
    kernel: Kernel
    sources: Mapping[str, str]  # the key `from`: for some of its inputs, the KERNEL.TENSOR that they are

    def resolved(self) -> dict[str, Any]:
        return {"name": self.name, **self.kernel.model_dump(mode="json"), "from": dict(self.sources)}


def read_steps(entries: Any, read_kernel: Callable[[Any], Kernel]) -> list[Step]:
    if not isinstance(entries, list | tuple):
        raise ConfigError("must be a list of kernels, each with a `name`, a `type` and its keys", value=entries)
    if len(entries) > MAX_KERNELS:
        raise ConfigError(f"has {len(entries)} kernels, and the limit is {MAX_KERNELS}")
    steps: list[Step] = []
    for number, entry in enumerate(entries):
        try:
            steps.append(_step(entry, read_kernel, [step.name for step in steps]))
        except ConfigError as error:
            error.key = error.key if error.place else (number, *error.key)
            raise
    return steps


def _step(entry: Any, read_kernel: Callable[[Any], Kernel], earlier: Sequence[str]) -> Step:
    if isinstance(entry, Step):
        return Step(entry.name, read_kernel(entry.kernel), entry.sources)
    if not isinstance(entry, Mapping):
        raise ConfigError("must be a mapping with a `name`, a `type` and the kernel's keys", value=entry)
    keys = dict(entry)
    name, sources = keys.pop("name", NO_VALUE), keys.pop("from", None)
    if name is NO_VALUE:
        raise ConfigError("is required: the kernel's tensors are called NAME.TENSOR", key=("name",))
    if not (isinstance(name, str) and re.fullmatch(NAME_PATTERN, name)):
        problem = "must be a word of up to 64 letters, digits, _ and -, which begins with a letter"
        raise ConfigError(problem, key=("name",), value=name)
    if name in earlier:
        raise ConfigError(f"is also the name of kernels[{earlier.index(name)}]", key=("name",), value=name)
    if (kernel := read_kernel(keys)).type == ASCEND_C and not keys.get("entry"):
        raise ConfigError(
            "is required in `kernels`; a program with a `main` runs by itself, as `kernel`", key=("entry",)
        )
    return Step(name, kernel, _sources({} if sources is None else sources, earlier))


def _sources(sources: Any, earlier: Sequence[str]) -> dict[str, str]:
    if not isinstance(sources, Mapping):
        raise ConfigError("must map inputs to earlier tensors, as in {q: prolog.q}", key=("from",), value=sources)
    for name, source in sources.items():
        key = ("from", str(name))
        if not (isinstance(source, str) and "." in source):
            raise ConfigError("must be KERNEL.TENSOR, as in prolog.q", key=key, value=source)
        if (kernel := source.partition(".")[0]) not in earlier:
            raise ConfigError(f"names no earlier kernel; {choices(kernel, earlier)}", key=key, value=source)
    return {str(name): source for name, source in sources.items()}


def kernel_blocks(config: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The keys of each kernel of a resolved config."""
    return list(config.get("kernels") or [config["kernel"]])
