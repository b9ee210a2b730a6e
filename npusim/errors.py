"""The two ways a run goes wrong: the input is bad, or the simulated kernel is faulty."""

import difflib
import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

Key = tuple[str | int, ...]
NO_VALUE: Any = ...  # a marker that is still itself after pickling

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 200
_brief.maxlist = _brief.maxtuple = 8
_brief.maxlevel = 2


class ConfigError(ValueError):
    """Bad input. `key` is the path to the offending `value`; `place` is its file and line, or its flag."""

    def __init__(self, problem: str, *, key: Key = (), value: Any = NO_VALUE, place: str = "") -> None:
        super().__init__(problem)
        self.problem = problem
        self.key = key
        self.value = value
        self.place = place

    def __str__(self) -> str:
        subject = dotted(self.key)
        if self.value is not NO_VALUE:
            shown = "(empty)" if self.value is None else _brief.repr(self.value)
            subject = f"{subject} = {shown}" if subject else shown
        return ": ".join(part for part in (self.place, subject, self.problem) if part)


def dotted(key: Key) -> str:
    """("kernel", "kv_len", 2) as kernel.kv_len[2]."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).removeprefix(".")


def choices(word: object, allowed: Iterable[str]) -> str:
    """The tail of a message about an unknown name: the nearest known one, then all of them."""
    names = list(allowed)
    typed = str(word)[:100].lower()
    nearest = difflib.get_close_matches(typed, names, n=1) or [name for name in names if typed in name]
    hint = f"did you mean '{nearest[0]}'? " if nearest else ""
    return f"{hint}Allowed: {', '.join(names) or 'none'}"


@dataclass(frozen=True, kw_only=True)
class Location:
    """A place in a kernel's source and on the chip. What does not apply is None."""

    file: str | None = None
    line: int | None = None
    core: str | None = None
    pipe: str | None = None
    stage: str | None = None
    buffer: str | None = None
    byte_range: tuple[int, int] | None = None
    note: str | None = None
    stack: tuple[str, ...] = ()  # of Ascend C: the calls that lead here, the user's own first

    def __str__(self) -> str:
        span = f" bytes {self.byte_range[0]} to {self.byte_range[1]}" if self.byte_range else ""
        parts = (
            self.file and f"{self.file}:{self.line}",
            " ".join(part for part in (self.core, self.pipe) if part),
            self.stage and f"stage {self.stage}",
            self.buffer and f"{self.buffer}{span}",
        )
        return ": ".join(part for part in (", ".join(part for part in parts if part), self.note) if part)


@dataclass(frozen=True)
class Finding:
    """One thing wrong with a kernel. `count` says how often it happened."""

    kind: str
    message: str
    locations: tuple[Location, ...] = ()
    severity: Literal["error", "warning"] = "error"
    count: int = 1

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Finding":
        """From an entry of a summary's `findings`."""
        places: Iterable[dict[str, Any]] = (
            {key: tuple(each) if isinstance(each, list) else each for key, each in at.items()}
            for at in stored["locations"]
        )
        return cls(**{**stored, "locations": tuple(Location(**at) for at in places)})

    def keys(self) -> list[str]:
        return list(vars(self))

    def __contains__(self, key: str) -> bool:
        return key in vars(self)

    def __getitem__(self, key: str) -> Any:
        """Reads as the summary's entry does: finding["kind"]."""
        return asdict(self)[key]

    def __str__(self) -> str:
        times = f" ({self.count} times)" if self.count > 1 else ""
        lines = [f"{self.kind}: {self.message}{times}"]
        for at in self.locations:
            lines += [f"  {at}", *(f"    via {frame}" for frame in at.stack[1:])]
        return "\n".join(lines)


class KernelFault(Exception):
    """The simulated kernel is faulty. From `simulate`, `result` holds the run as far as it got."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = list(findings)
        self.result: Any = None
        super().__init__(self.findings)

    def __str__(self) -> str:
        return "\n".join(str(finding) for finding in self.findings)


def fault(kind: str, message: str, *locations: Location) -> KernelFault:
    """A fault with a single finding."""
    return KernelFault([Finding(kind, message, locations)])
