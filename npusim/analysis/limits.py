"""Two bounds on a finished run, from its summary: the roofline, and an even spread of its work."""

from typing import Any, NamedTuple

from npusim.targets import family_of_run


class Bandwidth(NamedTuple):
    """What a run moved through one level of the memory system, per second."""

    name: str
    gb_per_s: float
    peak_gb_per_s: float


class Roofline(NamedTuple):
    """Useful operations on the cube against traffic to HBM and to L2. An estimate may not know that to HBM."""

    tflops: float
    peak_tflops: float
    levels: list[Bandwidth]

    def flops_per_byte(self, level: Bandwidth) -> float:
        return 1e3 * self.tflops / level.gb_per_s if level.gb_per_s else float("inf")

    def ridge_flops_per_byte(self, level: Bandwidth) -> float:
        return 1e3 * self.peak_tflops / level.peak_gb_per_s

    def roof_tflops(self, level: Bandwidth) -> float:
        return min(self.peak_tflops, self.flops_per_byte(level) * level.peak_gb_per_s / 1e3)


def roofline(summary: dict[str, Any]) -> Roofline:
    """A kernel that does nothing on the cube has 0 for both of its TFLOPS."""
    memory, tflops, chip = summary["memory"], summary["tflops"], summary["config"]["hardware"]
    ranks, time_ns = memory.get("ranks", 1), summary["time_us"] * 1e3
    l2_bytes = memory["gm_read_bytes"] + (memory["gm_write_bytes"] if chip.get("l2_shared_by_writes") else 0)
    levels = [Bandwidth("L2", l2_bytes / time_ns, chip["l2_read_bytes_per_cycle"] * chip["clock_mhz"] / 1e3 * ranks)]
    if (read_bytes := memory.get("hbm_read_bytes")) is not None:
        hbm_bytes = read_bytes + (memory.get("hbm_write_bytes") or 0)
        levels.insert(0, Bandwidth("HBM", hbm_bytes / time_ns, chip["hbm_gb_per_s"] * ranks))
    return Roofline(tflops, tflops / summary["peak_fraction"] if tflops else 0.0, levels)


class Spread(NamedTuple):
    """Over the cores of one kind, in cycles. One that was not started counts as 0, unless there are ranks."""

    kind: str
    pipe: str  # the one that computes
    core: str  # what such a core is called
    ran: list[int]
    computed: list[int]

    @property
    def working(self) -> int:
        return sum(cycles > 0 for cycles in self.ran)

    @property
    def tail_cycles(self) -> float:
        """How much earlier than the last core the average core finishes."""
        return max(self.ran) - sum(self.ran) / len(self.ran)


def spreads(summary: dict[str, Any]) -> list[Spread]:
    """For each kind of core that ran."""
    found, family = [], family_of_run(summary)
    for kind, pipe, per_group, noun in family.compute:
        if any((cores := (summary.get("cores") or {}).get(kind, {})).get("total", ())):
            on_the_chip = per_group * summary["config"]["hardware"][family.groups_key]
            unused = [] if "ranks" in summary["memory"] else [0] * (on_the_chip - len(cores["total"]))
            found.append(Spread(kind, pipe, noun, cores["total"] + unused, cores[pipe] + unused))
    return found
