"""Measures the simulator's speed against its limits. Arguments pick cases by a part of their names.

A case is a function named `case_*`, in a file here named `bench_*.py`, that yields Rows.
"""

import importlib
import sys
from pathlib import Path

from harness import u_seconds


def main(wanted: list[str]) -> int:
    print(f"u = {u_seconds() * 1e6:.2f} us")
    missed = 0
    for path in sorted(Path(__file__).parent.glob("bench_*.py")):
        for name, case in vars(importlib.import_module(path.stem)).items():
            if name.startswith("case_") and any(word in f"{path.stem}.{name}" for word in wanted or [""]):
                for row in case():
                    verdict = "ok" if row.measured <= row.limit else "MISSED"
                    missed += verdict != "ok"
                    print(f"{row.case:<58}{row.measured:8.2f}  limit {row.limit:g} {row.unit}  {verdict}", flush=True)
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
