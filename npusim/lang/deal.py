"""Round-robin assignment of tasks to core groups, which lets a long run be sampled."""

from collections.abc import Iterator

from npusim.program.plan import Rounds


class Deal:
    """A round-robin assignment, which `Launch.deal` makes. A round is one task per group."""

    def __init__(self, rounds: Rounds) -> None:
        self._rounds = rounds

    def tasks_of(self, group: int) -> Iterator[int]:
        """The numbers of a group's tasks, in order. Take each one only when the core starts on it."""
        rounds = self._rounds
        for number in rounds.selected:
            rounds.on_begin(number)
            if (task := number * rounds.groups + group) < rounds.tasks:
                yield task
