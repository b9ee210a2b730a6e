"""Searches a kernel's schedule space for the fastest schedule. See docs/sweep-and-tune.md."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import inf, prod
from typing import Any

from npusim.errors import ConfigError, KernelFault
from npusim.explore.workers import Outcome, Plain, Pool, resolved
from npusim.lang.driver import kernel_code
from npusim.run.config import Config, Source, load_config

Space = dict[str, list[Any]]

_MOST_CHECKS = 5
_MOST_TRIED_A_RUN = 50  # of the budget, so that a huge space in which little fits still ends
_TIMED = {"numerics": False, "hazards": False, "trace": False, "estimate": False}
_CHECKED = _TIMED | {"numerics": True, "check": True, "hazards": True}


@dataclass(eq=False)
class Trial:
    config: Plain  # resolved; empty if the schedule is not legal
    outcome: Outcome
    check: Outcome | None = None  # of its run with values and race checks

    @property
    def time_us(self) -> float:
        return self.outcome.figures["time_us"] if self.outcome.status == "ok" else inf

    @property
    def schedule(self) -> Plain:
        return self.config["kernel"]["schedule"] if self.config else {}

    @property
    def dropped(self) -> bool:
        """Whether it is illegal, or does not fit the buffers. Neither takes a simulation to find."""
        return self.outcome.status == "invalid" or self.outcome.reason.startswith("overflow:")


class Tuning:
    """Choices are values for keys of the space. A key that they leave out has its default."""

    def __init__(self, source: Source, settings: Sequence[str] = ()) -> None:
        self.config, document = load_config(source, settings)
        self._written, space = dict(document.data), _space(self.config)
        schedule = dict(self._written["kernel"].get("schedule") or {})
        named = {setting.partition("=")[0].strip() for setting in settings}
        self._kept = {key: value for key, value in schedule.items() if key not in space}
        self._given = {key: value for key, value in schedule.items() if key in space}
        self._pinned = {key: value for key, value in self._given.items() if f"kernel.schedule.{key}" in named}
        self.space = space | {key: [value] for key, value in self._pinned.items()}
        self.trials: dict[str, Trial] = {}  # by resolved config, since different choices can mean one schedule
        self._tried: dict[str, Trial] = {}  # by choices
        self._eligible: dict[Trial, None] = {}  # those that keep to the pinned keys, in the order found
        self.complete = False

    @property
    def size(self) -> int:
        return prod(map(len, self.space.values()))

    @property
    def runs(self) -> int:
        return sum(not trial.dropped for trial in self.trials.values())

    @property
    def default(self) -> Trial:
        return self._tried[_name({})]

    @property
    def given(self) -> Trial:
        return self._tried[_name(self._given)]

    @property
    def ranked(self) -> list[Trial]:
        """Fastest first. Of equals the one found first leads, so that a default is never changed for nothing."""
        return sorted((trial for trial in self._eligible if trial.time_us < inf), key=lambda trial: trial.time_us)

    def search(self, pool: Pool, budget: int, progress: Callable[[int, int], None]) -> None:
        """`budget` counts simulations. The result does not depend on the number of workers."""
        progress(0, budget)
        self._try(pool, [{}, self._given])
        for line in self._lines():
            while line := [choices for choices in line if _name(choices) not in self._tried]:
                if self.runs >= budget or len(self._tried) > _MOST_TRIED_A_RUN * budget:
                    return
                self._try(pool, line[: budget - self.runs])
                progress(self.runs, min(budget, self.size + 2))
        self.complete = True

    def _lines(self) -> Iterator[list[Plain]]:
        """A coordinate search: the best schedule so far with each value of one key, and then of the next key.

        When nothing near the best is left it goes on from the second best, so a large budget covers the space.
        """
        start = min(self._eligible, key=lambda trial: trial.time_us).schedule
        first = {  # null follows the other keys, as a default does
            key: None if None in values else start[key] if start.get(key) in values else values[0]
            for key, values in self.space.items()
        }
        yield [first]
        keys, seen, open_places = list(self.space), {_name(first)}, {_name(first): first}
        while open_places:
            name = min(open_places, key=lambda name: self._tried[name].time_us)
            for _ in self.space:
                keys.append(key := keys.pop(0))
                line = {_name(choices := open_places[name] | {key: value}): choices for value in self.space[key]}
                if fresh := {name: choices for name, choices in line.items() if name not in seen}:
                    yield list(fresh.values())
                    seen.update(fresh)
                    open_places |= fresh
                    break
            else:
                del open_places[name]

    def _try(self, pool: Pool, line: Sequence[Plain]) -> None:
        names, configs = [], {}
        for choices in line:
            try:
                config = _with(resolved(load_config(self.written(self._kept | choices))[0]), _TIMED)
                configs[name := _name(config)] = config
            except ConfigError as error:
                self.trials[name := _name(choices)] = Trial({}, Outcome("invalid", str(error), {}))
            names.append(name)
        new = {name: config for name, config in configs.items() if name not in self.trials}
        outcomes = dict(pool.run(new))
        self.trials |= {name: Trial(config, outcomes[name]) for name, config in new.items()}
        for choices, name in zip(line, names, strict=True):
            self._tried[_name(choices)] = self.trials[name]
            if choices | self._pinned == choices:
                self._eligible[self.trials[name]] = None

    def winner(self, pool: Pool) -> Trial | None:
        """The fastest schedule that passes with values and race checks on."""
        for trial in self.ranked[:_MOST_CHECKS]:
            [(_, trial.check)] = pool.run({"": _with(trial.config, _CHECKED)})
            if trial.check.status != "fault":  # anything else is no fault of the schedule's, so the next would fail too
                return trial if trial.check.status == "ok" else None
        return None

    def written(self, schedule: Plain) -> Plain:
        """The user's config, with this schedule."""
        return self._written | {"kernel": {**self._written["kernel"], "schedule": schedule}}


def _space(config: Config) -> Space:
    def refusal(problem: str) -> ConfigError:
        return ConfigError(problem, key=("kernel", "type"), value=config.kernel.type)

    try:
        with kernel_code():
            space = config.kernel.schedule_space(config.hardware)  # type: ignore[arg-type]
    except KernelFault as error:
        raise refusal(f"its schedule_space failed: {error}") from None
    if not space:
        raise refusal("has nothing to tune; a kernel lists what to try in its schedule_space method")
    schedule = config.kernel.model_dump().get("schedule")
    try:
        lists: Space = json.loads(json.dumps({key: list(values) for key, values in space.items()}))
    except (TypeError, AttributeError):
        lists = {"": []}
    if not isinstance(schedule, Mapping) or not all(values and key in schedule for key, values in lists.items()):
        raise refusal("its schedule_space must map keys of its `schedule` section to lists of plain values")
    return lists


def _with(config: Plain, switches: Plain) -> Plain:
    return config | {"simulation": config["simulation"] | switches}


def _name(data: Plain) -> str:
    return json.dumps(data, sort_keys=True)
