"""Reading users' text files, and writing files completely or not at all."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from npusim import ConfigError
from npusim.files import read_text, write_file, write_files

CONFIG = "hardware: ascend-910b2\nkernel:\n  type: add\n  elements: 4096\n"
WESTERN = [
    "é",
    "# 5 µs, café\n",
    "config;Task Duration(µs)\nadd;12,5\n",
    "config,time_us\nmüller.yaml,12\n",
]
CHINESE = ["加法", "name: 矩阵乘\n", "config,time_us\n加法.yaml,12\n", "# 注意力算子\n", '{"kernel.label": "注意"}']
CASES = [(text, "cp1252") for text in WESTERN] + [(text, "gbk") for text in CHINESE]
CASES += [(text, encoding) for text in WESTERN + CHINESE for encoding in ("utf-8", "utf-8-sig", "utf-16")]
CASES += [("a: 1\n", "utf-16-le"), ("a: 1\n", "utf-16-be"), ("", "utf-8")]


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def full_disk(path):
    path.write_bytes(b"half")
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(("text", "encoding"), CASES)
def test_each_encoding_reads_rightly_in_short_and_long_files(text, encoding, tmp_path):
    for whole in (text, text + CONFIG, 50 * CONFIG + text):
        (tmp_path / "a").write_bytes(whole.encode(encoding))
        assert read_text(tmp_path / "a", 1, "a") == whole


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        (b" " * (2**20 + 1), "a: is too large: the limit is 1 MiB"),
        (b"PK\x03\x04", "a: is a workbook"),
        (b"\x81 \x8d", "a: is not text in UTF-8, UTF-16, GBK or Windows-1252"),
    ],
    ids=["large", "workbook", "binary"],
)
def test_a_file_that_is_not_read(raw, message, tmp_path):
    (tmp_path / "a").write_bytes(raw)
    with pytest.raises(ConfigError, match=message):
        read_text(tmp_path / "a", 1, "a")


def test_a_failed_write_keeps_the_old_file(tmp_path):
    write_file(tmp_path / "a", b"old")
    with pytest.raises(ConfigError, match="a: cannot be written: No space left on device"):
        write_file(tmp_path / "a", full_disk)
    assert contents(tmp_path) == {"a": b"old"}


def test_the_next_write_removes_what_a_killed_one_left_and_nothing_else(tmp_path):
    script = "import os, pathlib, npusim.files; "
    script += "npusim.files.write_file(pathlib.Path('a'), lambda path: (path.touch(), os.kill(os.getpid(), 9)))"
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGKILL
    assert len(list(tmp_path.glob(".npusim-*/new/a"))) == 1
    (tmp_path / ".npusim-my_notes").mkdir()
    (tmp_path / ".npusim-my_notes" / "b").write_bytes(b"mine")

    def write_during_another_write(path):
        path.write_bytes(b"outer")
        write_file(tmp_path / "c", b"inner")

    write_file(tmp_path / "a", write_during_another_write)
    assert contents(tmp_path) == {
        "a": b"outer",
        "c": b"inner",
        ".npusim-my_notes": False,
        ".npusim-my_notes/b": b"mine",
    }


def test_a_replaced_file_keeps_its_links_and_permissions(tmp_path):
    (tmp_path / "a").touch(0o600)
    (tmp_path / "link").symlink_to("a")
    write_file(tmp_path / "link", b"new")
    assert (tmp_path / "a").read_bytes() == b"new" and (tmp_path / "a").stat().st_mode & 0o777 == 0o600


def test_only_a_regular_file_is_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ConfigError, match="it must be a file"):
        write_file(tmp_path / "pipe", b"new")
    assert (tmp_path / "pipe").is_fifo()


def test_a_set_of_files_replaces_only_those_that_it_is_told_to(tmp_path):
    write_files(tmp_path, {"a": b"1", "b": b"1", "src/c": b"1"}, place="")
    with pytest.raises(ConfigError, match="src: already exists"):
        write_files(tmp_path, {"d": b"2", "src/e": b"2"}, place="")
    write_files(tmp_path, {"a": b"3"}, replacing=["a", "b"], place="")
    assert contents(tmp_path) == {"a": b"3", "src": False, "src/c": b"1"}


@pytest.mark.parametrize("names", ["a", "ab"])
@pytest.mark.parametrize("moves", [1, 2, 3, 4])
def test_ctrl_c_after_any_move_leaves_all_old_files_or_all_new(names, moves, tmp_path, monkeypatch):
    old, new = dict.fromkeys(names, b"old"), dict.fromkeys(names, b"new")
    write_files(tmp_path, old, place="")
    total, made = (1 if len(names) == 1 else 4), []

    def replace(source, target):
        made.append(os.replace(source, target))
        if len(made) == min(moves, total):
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(KeyboardInterrupt):
        write_files(tmp_path, new, replacing=list(names), place="")
    assert contents(tmp_path) == (new if moves >= total else old)
