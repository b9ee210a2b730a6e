"""Tasks that are dealt to the core groups in turn, in a way that lets a long run be sampled."""

from collections.abc import Callable, Iterator, Sequence

from npusim.isa.tile import ceil_div

Work = Callable[[int], Sequence[float]]


class Deal:
    """`Launch.deal` makes one. A round is one task for each group."""

    def __init__(self, count: int, groups: int, work: Work, rereads: bool) -> None:
        self._count, self._groups, self._work, self._rereads = count, groups, work, rereads
        # An estimate keeps only some rounds, and notes when each begins.
        self._rounds: Sequence[int] = range(ceil_div(count, groups))
        self._begin: Callable[[int], None] = lambda round_number: None

    def tasks_of(self, group: int) -> Iterator[int]:
        """The numbers of a group's tasks, in order. Take each when its turn comes, not all at once."""
        for round_number in self._rounds:
            self._begin(round_number)
            if (task := round_number * self._groups + group) < self._count:
                yield task
