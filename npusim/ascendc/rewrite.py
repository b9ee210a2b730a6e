"""Turns the vendor's extensions of C++ syntax into plain C++. It works on preprocessed text, and keeps its lines."""

import json
import re
import zlib
from collections import Counter

_STRING = r'"(?:[^"\\\n]|\\.)*"' + r"|'(?:[^'\\\n]|\\.){1,4}'"
_STRING_OR_LAUNCH = re.compile(rf"{_STRING}|operator\s*<<<|(<<<)")
_END_OF_LAUNCH = re.compile(r">>>(?=\s*\()")
_SIDES = re.compile(r"\[\s*(?:host\s*,\s*aicore|aicore\s*,\s*host)\s*\]|(?:(?<=\s)|(?<=inline))\[\s*aicore\s*\]")
_CORE_RATIO = re.compile(r"\[\[\s*bisheng::core_ratio\s*\(\s*(\d)\s*,\s*(\d)\s*\)\s*\]\]")
_LINE_MARKER = re.compile(r"^#.*$", re.MULTILINE)


def plain_cpp(text: str) -> str:
    """`kernel<<<blocks, l2, stream>>>` becomes a call of `npusim::launcher`, and `[host, aicore]` is dropped."""
    text = _SIDES.sub(lambda found: "\n" * found[0].count("\n"), text)
    text = _CORE_RATIO.sub(r'__attribute__((section("npusim.declared_\1_\2")))', text)
    if "<<<" not in text:
        return text
    pieces: list[str] = []
    done = 0
    seen: Counter[tuple[str, int]] = Counter()
    for found in _STRING_OR_LAUNCH.finditer(text):
        if found[1] and found.start() >= done and (end := _END_OF_LAUNCH.search(text, found.end())):
            start = _start_of_name(text, found.start())
            kernel, settings = text[start : found.start()], text[found.end() : end.start()]
            spelling = re.sub(r"\s+", "", _LINE_MARKER.sub("", kernel))
            name = json.dumps(spelling.partition("<")[0].rpartition("::")[2])
            seen[in_line := (spelling, text.rfind("\n", 0, start))] += 1  # a macro can put several in one line
            site = f"{zlib.crc32(f'{spelling} {seen[in_line]}'.encode()) << 32}ULL + __builtin_LINE()"
            calling = f"[](auto... arguments) {{ {kernel}(arguments...); }}"
            call = f"::npusim::launcher<{site}>({calling}, {name}, {settings})"
            pieces += text[done:start], call
            done = end.end()
    return "".join([*pieces, text[done:]])


def _start_of_name(text: str, end: int) -> int:
    """Goes back over a name such as `space::kernel<half, Shape<1, 2>>`."""

    def over_spaces(at: int) -> int:
        while at and text[at - 1].isspace():
            at -= 1
        return at

    at = end
    while True:
        at = over_spaces(at)
        angles = brackets = 0
        while at and (angles or text[at - 1] == ">"):
            at -= 1
            brackets += (text[at] == ")") - (text[at] == "(")
            angles += 0 if brackets else (text[at] == ">") - (text[at] == "<")
        at = over_spaces(at)
        while at and (text[at - 1].isalnum() or text[at - 1] == "_"):
            at -= 1
        if not text.endswith("::", 0, at):
            return at
        at -= 2
        if not (text[at - 1].isalnum() or text[at - 1] in "_>"):
            return at
