"""What the simulator says of a measured point."""

from collections.abc import Mapping
from functools import reduce
from typing import Any, NamedTuple

from npusim import api
from npusim.explore.points import Blend, nested
from npusim.run.chips import resolve_chip
from npusim.run.config import Config
from npusim.targets.ascend_a2.target import RATIOS
from npusim.targets.target import Hardware

_TIMING_ONLY = {"numerics": False, "check": False, "hazards": False, "trace": False}


class Prediction(NamedTuple):
    time_us: float
    ratios: dict[str, float]
    summary: dict[str, Any]  # of the last of its runs


def constant(chip: Hardware, key: str) -> float:
    value: Any = reduce(getattr, key.split("."), chip)
    return float(value)


class Predictor:
    """Simulates with some of the chips' constants replaced. Points that share a config share its run.

    With `start`, a constant is replaced only on chips that have `start`'s value, and so have none of their own.
    """

    def __init__(self, constants: Mapping[str, float] | None = None, start: Hardware | None = None) -> None:
        self._constants, self._start = constants or {}, start
        self._summaries: dict[str, dict[str, Any]] = {}

    def __call__(self, runs: Blend) -> Prediction:
        parts = [(weight, self._summary(config)) for weight, config in runs]
        ratios = {}
        for name, (kind, *_) in RATIOS.items():
            if kind not in parts[0][1]["cores"]:  # a GPU, for which no ratios are published
                continue
            totals = [weight * sum(summary["cores"][kind].get("total", ())) for weight, summary in parts]
            busy = sum(total * summary["ratios"][name] for total, (_, summary) in zip(totals, parts, strict=True))
            ratios[name] = busy / sum(totals) if sum(totals) else 0.0
        return Prediction(sum(weight * summary["time_us"] for weight, summary in parts), ratios, parts[-1][1])

    def _summary(self, config: Config) -> dict[str, Any]:
        key = config.model_dump_json(exclude={"kernel"}) + config.only_kernel.model_dump_json()
        if key not in self._summaries:
            chip, start = config.hardware, self._start or config.hardware
            shared = {
                name: value for name, value in self._constants.items() if constant(chip, name) == constant(start, name)
            }
            changes = {
                "hardware": resolve_chip({"base": chip, **nested(shared)}),
                "simulation": config.simulation.model_copy(update=_TIMING_ONLY),
            }
            self._summaries[key] = api.simulate(config.model_copy(update=changes)).summary
        return self._summaries[key]
