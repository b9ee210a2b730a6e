"""Prints the table of docs/speed.md: the CPU time and peak memory of typical commands. It needs Linux.

With a command as its argument, it prints that one's figures as JSON. A child's peak memory starts at its parent's, so
the benchmarks measure through this small process.
"""

import json
import os
import subprocess
import sys
import tempfile

TOKENS = "--set kernel.q_len={0} --set kernel.kv_len={0}"
BARE = "--timing-only --set simulation.hazards=false --set simulation.trace=false"
DEMO = "run fa_prefill --out demo"
LONG_RUN = f"run fa_prefill --out long {TOKENS.format(4096)}"
LONG_EXPLAIN = f"explain fa_prefill --json --set simulation.estimate=true {TOKENS.format(32768)}"
COMMANDS = DEMO, "explain mla_decode", LONG_RUN, f"run fa_prefill {BARE} {TOKENS.format(4096)}", LONG_EXPLAIN


def measured(command: str) -> tuple[float, float, str]:
    """CPU seconds, peak MB and standard output."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        child = subprocess.Popen([sys.executable, "-m", "npusim", *command.split()], cwd=folder, stdout=output)
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0, command
        output.seek(0)
        return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, output.read()


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measured(sys.argv[1])))
    else:
        for each in COMMANDS:
            print("{:6.1f} s {:6.0f} MB  npusim {}".format(*measured(each)[:2], each))
