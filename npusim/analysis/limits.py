"""Two bounds on a finished run, from its summary: the roofline, and an even spread of its work."""

from typing import Any, NamedTuple

from npusim.targets import family_of_run


class Roofline(NamedTuple):
    """Useful operations on the cube against traffic to HBM."""

    tflops: float
    peak_tflops: float
    hbm_gb_per_s: float
    peak_hbm_gb_per_s: float

    @property
    def flops_per_byte(self) -> float:
        return 1e3 * self.tflops / self.hbm_gb_per_s if self.hbm_gb_per_s else float("inf")

    @property
    def ridge_flops_per_byte(self) -> float:
        return 1e3 * self.peak_tflops / self.peak_hbm_gb_per_s

    @property
    def roof_tflops(self) -> float:
        return min(self.peak_tflops, self.flops_per_byte * self.peak_hbm_gb_per_s / 1e3)


def roofline(summary: dict[str, Any]) -> Roofline:
    """A kernel that does nothing on the cube has 0 for both of its TFLOPS."""
    memory, tflops = summary["memory"], summary["tflops"]
    hbm_gb_per_s = (memory["hbm_read_bytes"] + memory["hbm_write_bytes"]) / summary["time_us"] / 1e3
    peak_tflops = tflops / summary["peak_fraction"] if tflops else 0.0
    peak_hbm_gb_per_s = summary["config"]["hardware"]["hbm_gb_per_s"] * memory.get("ranks", 1)
    return Roofline(tflops, peak_tflops, hbm_gb_per_s, peak_hbm_gb_per_s)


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
        if any((cores := summary.get("cores", {}).get(kind, {})).get("total", ())):
            on_the_chip = per_group * summary["config"]["hardware"][family.groups_key]
            unused = [] if "ranks" in summary["memory"] else [0] * (on_the_chip - len(cores["total"]))
            found.append(Spread(kind, pipe, noun, cores["total"] + unused, cores[pipe] + unused))
    return found
