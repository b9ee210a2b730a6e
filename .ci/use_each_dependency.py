"""Uses each dependency through the installed command. It writes files into the current folder."""

import json
import struct
import subprocess
import sys
from pathlib import Path

from distributed import LocalCluster

SMALL = "add", "--set", "kernel.length=4096", "--set", "kernel.schedule.cores=1"


def npusim(*arguments: str, status: int = 0) -> str:
    done = subprocess.run([sys.executable, "-m", "npusim", *arguments], capture_output=True, encoding="utf-8")
    assert done.returncode == status, f"npusim {' '.join(arguments)}\n{done.stdout}{done.stderr}"
    return done.stdout + done.stderr


def write_fp8_safetensors(path: Path, name: str, length: int) -> None:
    header = json.dumps({name: {"dtype": "F8_E4M3", "shape": [length], "data_offsets": [0, length]}}).encode()
    path.write_bytes(struct.pack("<Q", len(header)) + header + b"\x38" * length)


if __name__ == "__main__":
    assert "calibrate" in npusim("--help")
    assert "Missing argument" in npusim("run", status=2)
    write_fp8_safetensors(Path("x.safetensors"), "x", 4096)
    assert "passed" in npusim("run", *SMALL, "--set", "inputs.files=x.safetensors", "--out", "small")
    assert "Wrote" in npusim("report", "small", "-o", "small.html")
    Path("times.csv").write_text(
        "config,kernel.length,kernel.schedule.cores,time_us,备注\nadd,4096,1,2.5,加法\n", encoding="gbk"
    )
    assert "备注" in npusim("calibrate", "times.csv", "-o", "chip.yaml")
    assert "1 ok" in npusim("sweep", "add", "--points", "times.csv", "--out", "local")
    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        assert "1 ok" in npusim(
            "sweep", "add", "--points", "times.csv", "--out", "dask", "--dask", cluster.scheduler_address
        )
    print("Each dependency works.")
