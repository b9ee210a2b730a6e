"""Names buffers and GM allocations after the variables in the lines that make them."""

import re
from collections.abc import Sequence
from itertools import takewhile

_VARIABLE = r"(?:\w+(?:\.|->))*(\w+)"
_BUFFER = re.compile(rf"InitBuf(?:fer|Pool)\s*\(\s*{_VARIABLE}|(\w+)\s*=[^=][^;]*\bAlloc\s*<")
_POINTER = re.compile(r"(?:\*|\bauto\s|\bGM_ADDR\s)\s*(\w+)\s*=[^=]")
_MALLOC = re.compile(rf"aclrtMalloc\w*\s*\([^,]*&\s*\(?{_VARIABLE}")


def buffer_name(line: str) -> str:
    """A call stack has no columns, so a line with several allocations gives all of their names."""
    return "|".join(found[1] or found[2] for found in _BUFFER.finditer(line))


def allocation_name(lines: Sequence[str]) -> str:
    """`lines` are those of the call stack. If helpers allocate, the name is in the line that keeps their result."""
    passing_on = takewhile(lambda line: _POINTER.search(line) or re.search(r"\breturn\b", line), lines[1:])
    found = [*map(_MALLOC.findall, lines[:1]), *map(_POINTER.findall, passing_on)]
    return next(("|".join(each) for each in reversed(found) if each), "allocation")
