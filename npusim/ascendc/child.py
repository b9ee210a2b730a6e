"""The process that runs the user's program, and the GM that it shares with the simulator.

The two take turns. The child sends a message, and waits for a reply of four 64-bit words. A message is two 32-bit
sizes, a JSON object that names its `event`, and binary data. From a core, the data are calls: each is a window's
number, and then its registers. The object then also defines the `ops` and the `windows` that are new.
"""

import json
import mmap
import os
import socket
import struct
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import IO, Any

import numpy as np

from npusim.ascendc.build import Build
from npusim.ascendc.compiler import end_group
from npusim.isa.dtypes import Array
from npusim.isa.tile import round_up

Message = dict[str, Any]

ADD_CORE, RESUME, END_LAUNCH = range(3)
_SIZES, _REPLY = struct.Struct("II"), struct.Struct("qqQq")
_KEPT_OUTPUT_BYTES = 2**20
_MAPPING_BYTES = 2**26


class SharedMemory:
    """A sparse file in memory. Pages that nobody touches take no room."""

    def __init__(self) -> None:
        self.file = os.fdopen(os.memfd_create("npusim-gm"), "r+b")
        self._size = self._next = 0  # offsets in the file
        self._mapping: mmap.mmap | None = None  # of its end; each mapping holds a file descriptor, so they are large

    def add(self, nbytes: int) -> tuple[int, Array]:
        """New bytes, and their offset in the file."""
        pages_bytes = round_up(nbytes, mmap.ALLOCATIONGRANULARITY)
        if self._mapping is None or self._next + pages_bytes > self._size:
            self._next, self._size = self._size, self._size + max(pages_bytes, _MAPPING_BYTES)
            self.file.truncate(self._size)
            self._mapping = mmap.mmap(self.file.fileno(), self._size - self._next, offset=self._next)
        offset, self._next = self._next, self._next + pages_bytes
        return offset, np.frombuffer(self._mapping, np.uint8, nbytes, offset - self._size + len(self._mapping))

    def discard(self, offset: int, nbytes: int) -> None:
        """Gives the pages of what `add` returned back to the system."""
        with suppress(OSError), mmap.mmap(self.file.fileno(), nbytes, offset=offset) as pages:
            pages.madvise(mmap.MADV_REMOVE)


class Child:
    """Call `close` in every case: it ends the process, and whatever that has started."""

    def __init__(self, build: Build, memory: SharedMemory, argv: Sequence[str]) -> None:
        with ExitStack() as stack:
            self._socket, theirs = map(stack.enter_context, socket.socketpair())
            self._reader = stack.enter_context(self._socket.makefile("rb"))
            self._outputs = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(2)]
            shared = theirs.fileno(), memory.file.fileno()
            self._process = subprocess.Popen(
                [build.runtime, *map(str, shared), *[*map(str, build.libraries), ""][:2], *argv],
                stdin=subprocess.DEVNULL,
                stdout=self._outputs[0],
                stderr=self._outputs[1],
                pass_fds=shared,
                start_new_session=True,  # Ctrl-C is for the simulator, which then ends this
            )
            stack.callback(end_group, self._process)
            theirs.close()
            self.close = stack.pop_all().close

    def reply(self, first: int = 0, second: int = 0, third: int = 0, fourth: int = 0) -> None:
        with suppress(ConnectionError):  # `receive` then says how it ended
            self._socket.sendall(_REPLY.pack(first, second, third, fourth))

    def receive(self) -> tuple[Message, bytes]:
        """When the process has ended, the event is "exit". Its `status` is negative if a signal ended it."""
        with suppress(ConnectionError, struct.error):
            text_bytes, data_bytes = _SIZES.unpack(self._reader.read(_SIZES.size))
            text, data = self._reader.read(text_bytes), self._reader.read(data_bytes)
            if len(text) + len(data) == text_bytes + data_bytes:
                return json.loads(text.decode(errors="replace")), data
        return {"event": "exit", "status": self._process.wait()}, b""

    def output(self) -> tuple[str, str]:
        """What it has written to its standard output and its standard error."""
        return _text_of(self._outputs[0]), _text_of(self._outputs[1])


def _text_of(file: IO[bytes]) -> str:
    """Of a very long text, the start and the end."""
    size, half = os.fstat(file.fileno()).st_size, _KEPT_OUTPUT_BYTES // 2
    if size <= 2 * half:
        return os.pread(file.fileno(), size, 0).decode(errors="replace")
    start, end = (os.pread(file.fileno(), half, at).decode(errors="replace") for at in (0, size - half))
    return f"{start}\n({size - 2 * half:,} bytes left out)\n{end}"
