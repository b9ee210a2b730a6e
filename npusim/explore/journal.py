"""A sweep's folder. Each finished point is appended to a journal at once, so a killed sweep loses none of them.

After the header, each line holds a point's fingerprint and outcome, or the digest of a file that the sweep wrote.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, BinaryIO

from filelock import lock_descriptor

from npusim.errors import ConfigError
from npusim.explore.workers import Outcome
from npusim.files import write_file

FORMAT = 1
JOURNAL, TABLE, PLOT = "journal.jsonl", "results.csv", "results.png"
_HEADER_KEY = "npusim_sweep_format"


class Journal:
    def __init__(self, folder: Path, file: BinaryIO) -> None:
        self.outcomes: dict[str, Outcome] = {}
        self._folder, self._file = folder, file
        self._digests: set[str] = set()
        file.seek(0)
        content = file.read()
        if json.dumps({_HEADER_KEY: FORMAT}).encode().startswith(content):  # a full disk may leave part of the header
            file.truncate(0)
            self._append({_HEADER_KEY: FORMAT})
            return
        header, *lines = content.splitlines()
        self._check_header(header)
        for line in lines:
            with suppress(ValueError, TypeError, KeyError):  # a killed sweep may leave an incomplete line
                entry = json.loads(line)
                if "wrote" in entry:
                    self._digests.add(entry["sha256"])
                else:
                    self.outcomes[entry["point"]] = Outcome(entry["status"], entry["reason"], dict(entry["figures"]))
        self.require_ours(TABLE, PLOT)
        if not content.endswith(b"\n"):
            file.write(b"\n")

    def _check_header(self, line: bytes) -> None:
        try:
            version = json.loads(line)[_HEADER_KEY]
        except (ValueError, TypeError, KeyError):
            raise _not_ours(self._folder, JOURNAL) from None
        if version != FORMAT:
            place = str(self._folder / JOURNAL)
            raise ConfigError(f"this npusim reads format {FORMAT}", key=(_HEADER_KEY,), value=version, place=place)

    def record(self, fingerprint: str, outcome: Outcome) -> None:
        self._append({"point": fingerprint, **outcome._asdict()})

    def require_ours(self, *names: str) -> None:
        for name in names:
            path = self._folder / name
            if os.path.lexists(path) and not (path.is_file() and _digest(path.read_bytes()) in self._digests):
                raise _not_ours(self._folder, name)

    def write(self, name: str, content: bytes | None) -> None:
        """Writes a result file, or removes it if `content` is None. It refuses a file that no sweep wrote."""
        self.require_ours(name)
        if content is None:
            (self._folder / name).unlink(missing_ok=True)
            return
        self._append({"wrote": name, "sha256": _digest(content)})
        self._digests.add(_digest(content))
        write_file(self._folder / name, content)

    def _append(self, entry: dict[str, Any]) -> None:
        self._file.write(json.dumps(entry).encode() + b"\n")
        self._file.flush()
        os.fsync(self._file.fileno())


@contextmanager
def opened(folder: Path) -> Iterator[Journal]:
    """Opens the folder's journal and locks it, so that no other sweep can use the folder at the same time."""
    path = folder / JOURNAL
    try:
        if not path.is_file() or not path.stat().st_size:
            for name in (TABLE, PLOT):
                if os.path.lexists(folder / name):
                    raise _not_ours(folder, name)
        if path.is_symlink():
            raise _not_ours(folder, JOURNAL)
        folder.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            with suppress(OSError):  # some network file systems have no locks
                if not lock_descriptor(file.fileno(), blocking=False):
                    raise ConfigError("another sweep is running in this folder", place=str(folder))
            yield Journal(folder, file)
    except OSError as error:
        raise ConfigError(f"cannot hold a sweep: {error.strerror or error}", place=str(folder)) from None


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()


def _not_ours(folder: Path, name: str) -> ConfigError:
    problem = f"has a {name} that no sweep wrote, or that was changed since; choose another folder, or move it away"
    return ConfigError(problem, place=str(folder))
