"""Turns the child's call stacks into source lines and stage names."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from npusim.ascendc.build import INCLUDE
from npusim.ascendc.compiler import cache_folder, end_group
from npusim.errors import ConfigError, Location
from npusim.program.ops import Site

Stack = Sequence[Sequence[int]]  # for each frame, innermost first: the number of a library, and an offset in it
_FRAMES_SHOWN = 12
_BUNDLED = re.compile(r"/(third_party|3rdparty|catlass|tla)/")  # folders of a library among the sources
_GROUP = re.compile(r"<[^<>]*>|\([^()]*\)|\[[^\[\]]*\]")


class Frame(NamedTuple):
    file: str
    line: int
    function: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line} in {self.function}"


class CallSite(Site):
    """The innermost line of the user's own code. Its stack has the user's frames first, and then a library's."""

    stage = ""
    stack: tuple[str, ...] = ()
    polls: bool = False
    frames: Sequence[Frame] = ()  # innermost first

    def location(self, **more: Any) -> Location:
        return Location(file=self.file or None, line=self.line or None, stack=self.stack, **more)


def short_name(function: str) -> str:
    """`void space::Class<int>::method<2>(float) const` is `method`. A call operator is named by its class."""
    name, count = re.sub(r"operator\(\)|\{lambda.*", "operator", function), 1
    while count:
        name, count = _GROUP.subn("", name)
    parts = [each for word in name.split() if word != "const" for each in word.split("::")]
    names = [each for each in parts if re.fullmatch(r"~?[A-Za-z_]\w*", each) and each != "operator"]
    return names[-1] if names else function


class Places:
    """The user's own code is what lies in or below the folders of the sources. All else is a library."""

    def __init__(self, libraries: Sequence[Path], sources: Sequence[str]) -> None:
        self._libraries = libraries
        self._folders = tuple({os.path.join(os.path.dirname(each), "") for each in sources})
        self._hidden = tuple(
            os.path.join(os.path.normpath(each), "") for each in (INCLUDE, cache_folder(), "/usr/include")
        )
        self._readers: dict[int, subprocess.Popen[bytes]] = {}
        self._frames: dict[tuple[int, int], list[Frame]] = {}
        self._sites: dict[tuple[Frame, ...], CallSite] = {}
        self._lines_of = cache(_lines_of)

    def close(self) -> None:
        for reader in self._readers.values():
            with suppress(BrokenPipeError), reader:
                end_group(reader)
        self._readers.clear()

    def site(self, stack: Stack) -> CallSite:
        frames = tuple(frame for library, offset in stack for frame in self._frames_at(library, offset))
        if frames not in self._sites:
            self._sites[frames] = self._site(frames)
        return self._sites[frames]

    def lines(self, site: CallSite) -> list[str]:
        """The text of each frame's line, innermost first."""
        return ["".join(self._lines_of(frame.file)[frame.line - 1 : frame.line]) for frame in site.frames]

    def is_near_while(self, site: CallSite) -> bool:
        """Whether the call is in the condition of a `while` loop, or in a very short one."""
        nearby = (self._lines_of(file)[max(line - 4, 0) : line + 2] for file, line, _ in site.frames[:1])
        return any(re.search(r"\bwhile\s*\(", line) for lines in nearby for line in lines)

    def _site(self, frames: Sequence[Frame]) -> CallSite:
        own = [frame for frame in frames if self._is_own(frame.file)]
        if not (first := own or frames):
            return CallSite("", 0)
        site = CallSite(first[0].file, first[0].line)
        site.frames = frames
        # Where the user's line calls a library, the library's function says best what is done.
        site.stage = frames[max(frames.index(first[0]) - 1, 0)].function
        library = [frame for frame in frames if frame not in own]
        if len(frames) > 1:
            site.stack = tuple(map(str, [*own[:_FRAMES_SHOWN], *library[:_FRAMES_SHOWN]]))
        return site

    def _is_own(self, file: str) -> bool:
        return any(file.startswith(each) and not _BUNDLED.search(file, len(each) - 1) for each in self._folders)

    def _frames_at(self, library: int, offset: int) -> list[Frame]:
        """More than one, where a function was inlined."""
        if (library, offset) not in self._frames:
            frames, lines = [], self._ask(library, offset)
            for function, place in zip(lines[::2], lines[1::2], strict=False):
                if found := re.fullmatch(r"(.+):([1-9]\d*)( \(.*\))?", place):
                    file = os.path.normpath(found[1])
                    if not file.startswith(self._hidden) and not file.endswith("<config>"):
                        frames.append(Frame(file, int(found[2]), short_name(function)))
            self._frames[library, offset] = frames
        return self._frames[library, offset]

    def _ask(self, library: int, offset: int) -> list[str]:
        if library not in self._readers:
            if not (tool := shutil.which("addr2line")):
                raise ConfigError("Ascend C needs addr2line. On Debian or Ubuntu: sudo apt-get install binutils")
            self._readers[library] = subprocess.Popen(
                [tool, "--addresses", "--functions", "--inlines", "--demangle", "-e", self._libraries[library]],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        reader = self._readers[library]
        assert reader.stdin and reader.stdout
        reader.stdin.write(b"%x\n0\n" % offset)  # the answer for address 0 shows where the first one ends
        reader.stdin.flush()
        lines = []
        while (line := reader.stdout.readline()) and not re.fullmatch(rb"0x0+\n", line):
            lines.append(os.fsdecode(line.rstrip(b"\n")))
        for _ in range(2):
            reader.stdout.readline()
        return lines[1:]


def _lines_of(file: str) -> list[str]:
    with suppress(OSError):
        return [line.decode(errors="replace") for line in Path(file).read_bytes().splitlines()]
    return []
