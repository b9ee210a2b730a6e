"""Reads a user's text file, and writes files completely or not at all."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from npusim.errors import ConfigError

# A file's bytes, or a function that writes the file at the path that it is given.
Content = bytes | Callable[[Path], object]

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "gb2312", "cp1252", "gb18030", "utf_16_le", "utf_16_be"]
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx or .zip, and .xls
_STAGING_PREFIX = ".npusim-"
_STAGING_ENTRY = re.compile("lock|new|old-.+")
_LOCKING_SECONDS = 60  # a process has certainly locked its staging folder after this long


def read_text(path: Path, max_mib: int, place: str) -> str:
    """Returns the text of a file in UTF-8, UTF-16, GBK or Windows-1252. Errors name the file as `place`."""
    try:
        with path.open("rb") as file:
            raw = file.read((max_mib << 20) + 1)
    except (OSError, ValueError) as error:
        raise ConfigError(f"cannot be read: {getattr(error, 'strerror', error)}", place=place) from None
    if len(raw) > max_mib << 20:
        raise ConfigError(f"is too large: the limit is {max_mib} MiB", place=place)
    if raw.startswith(_WORKBOOK_SIGNATURES):
        raise ConfigError("is a workbook or an archive; save it as CSV or other plain text", place=place)
    from charset_normalizer import from_bytes

    # The library's test for natural language is off, because these files are mostly keys and numbers.
    text = min(from_bytes(raw, steps=1, cp_isolation=_ENCODINGS, threshold=10), key=_preference, default=None)
    if text is None:
        raise ConfigError("is not text in UTF-8, UTF-16, GBK or Windows-1252; save it as UTF-8", place=place)
    return str(text).lstrip("\ufeff").rstrip("\x1a")  # old Windows programs end a file with Ctrl-Z


def _preference(reading: Any) -> tuple[bool, int, float, int]:
    """Bytes that are valid in one of the first four encodings are rarely anything else. The others accept most."""
    place = min(map(_ENCODINGS.index, reading.could_be_from_charset))
    return "\0" in str(reading), min(place, 4), reading.chaos, place


def require_writable(path: Path) -> None:
    """Lets a command refuse a bad output path before it does its work."""
    target = Path(os.path.realpath(path))
    folder = next((parent for parent in target.parents if os.path.exists(parent)), target)
    replaceable = not os.path.exists(target) or (target.is_file() and os.access(target, os.W_OK))
    if not (replaceable and folder.is_dir() and os.access(folder, os.W_OK)):
        raise ConfigError("cannot be written: it must be a file in a folder that you may write to", place=str(path))


def write_file(path: Path, content: Content) -> None:
    """Creates or replaces one file. If `path` is a symbolic link, the file that it points to is written."""
    require_writable(path)
    target = Path(os.path.realpath(path))
    write_files(target.parent, {target.name: content}, replacing=[target.name], place=str(path))


def write_files(folder: Path, files: Mapping[str, Content], *, replacing: Sequence[str] = (), place: str) -> None:
    """Writes all of `files` into `folder` or, after an error or Ctrl-C, leaves the folder as it was.

    A name may include subfolders. The old files that `replacing` names are replaced or removed. Any other file or
    subfolder that is in the way is an error.
    """
    entries = list(dict.fromkeys(Path(name).parts[0] for name in files))
    for name in entries:
        if name not in replacing and os.path.lexists(folder / name):
            raise ConfigError("already exists; choose another name, or move it away", place=str(folder / name))
    # One file, or a whole new folder, appears in a single rename, so even a killed process cannot leave half of it.
    one_file = len({*files, *replacing}) == 1
    new_folder = not one_file and not os.path.exists(folder)
    try:
        (home := folder.parent if new_folder else folder).mkdir(parents=True, exist_ok=True)
        with _staging_folder(home) as staging:
            new = Path(staging, "new")
            for name, content in files.items():
                (new / name).parent.mkdir(parents=True, exist_ok=True)
                if callable(content):
                    content(new / name)
                else:
                    (new / name).write_bytes(content)
                if (folder / name).is_file():
                    shutil.copymode(folder / name, new / name)
            old = [] if one_file else [(folder / name, Path(staging, f"old-{name}")) for name in replacing]
            _move_all([(new, folder)] if new_folder else old + [(new / name, folder / name) for name in entries])
    except OSError as error:
        raise ConfigError(f"cannot be written: {error.strerror or error}", place=place) from None


@contextmanager
def _staging_folder(home: Path) -> Iterator[str]:
    """A temporary folder that is locked while it is in use. Those that killed processes left in `home` are removed."""
    from filelock import lock_descriptor

    for other in home.glob(_STAGING_PREFIX + "?" * 8):
        with suppress(OSError):
            _remove_if_abandoned(other)
    with (
        tempfile.TemporaryDirectory(prefix=_STAGING_PREFIX, dir=home) as staging,
        Path(staging, "lock").open("ab") as lock,
    ):
        with suppress(OSError):  # some network file systems have no locks
            lock_descriptor(lock.fileno(), blocking=False)
        yield staging


def _remove_if_abandoned(staging: Path) -> None:
    from filelock import lock_descriptor

    names = os.listdir(staging)
    was_locked = bool(set(names) - {"lock"}) or time.time() - staging.stat().st_mtime > _LOCKING_SECONDS
    if was_locked and all(map(_STAGING_ENTRY.fullmatch, names)) and not staging.is_symlink():
        with (staging / "lock").open("ab") as lock:
            is_abandoned = lock_descriptor(lock.fileno(), blocking=False)
        if is_abandoned:
            shutil.rmtree(staging)


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Makes all of the moves. After an error or Ctrl-C before the last one is made, it undoes the others."""

    def undo(source: Path, target: Path) -> None:
        if os.path.lexists(moves[-1][0]) and os.path.lexists(target) and not os.path.lexists(source):
            shutil.move(target, source)

    with ExitStack() as stack:
        for source, target in moves:
            stack.callback(undo, source, target)
            source.replace(target)
