"""Prints the table of docs/speed.md: the wall time and peak memory of five typical commands. It needs Linux."""

import os
import subprocess
import sys
import tempfile
import time

LONG = "--set kernel.q_len={0} --set kernel.kv_len={0}"
COMMANDS = [
    "run fa_prefill --out demo",
    "explain mla_decode",
    f"run fa_prefill --out long {LONG.format(4096)}",
    f"run fa_prefill --timing-only --set simulation.hazards=false --set simulation.trace=false {LONG.format(4096)}",
    f"run fa_prefill --timing-only --set simulation.hazards=false --set simulation.estimate=true {LONG.format(32768)}",
]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for command in COMMANDS:
            started = time.perf_counter()
            child = subprocess.Popen(
                [sys.executable, "-m", "npusim", *command.split()], cwd=folder, stdout=subprocess.DEVNULL
            )
            _, status, usage = os.wait4(child.pid, 0)
            assert status == 0, command
            print(f"{time.perf_counter() - started:6.1f} s {usage.ru_maxrss * 1024 / 1e6:6.0f} MB  npusim {command}")


if __name__ == "__main__":
    main()
