"""Assignment of work while the kernel runs. Use each method with `yield from`."""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterable
from typing import Any, Generic, TypeVar

from npusim.lang.core import Core
from npusim.lang.generators import tracked
from npusim.lang.sources import caller
from npusim.program.ops import Request
from npusim.program.signals import SCALAR

T = TypeVar("T")


def request(core: Core, kind: Any, channel: Any = None, item: Any = None) -> Request:
    return Request(kind, core._builder.op(caller(), "wait", SCALAR, 0), channel, item)


class TaskQueue(Generic[T]):
    """Gives each task to the core group that asks first. All cores of a group get the same tasks."""

    def __init__(self, tasks: Iterable[T]) -> None:
        self._tasks = iter(tasks)
        self._given: dict[tuple[int, int], list[T | None]] = defaultdict(list)
        self._asked: Counter[Core] = Counter()

    @tracked
    def next(self, core: Core) -> Generator[Any, Any, T | None]:
        """The core's next task, or None. It asks once its scalar unit has issued all earlier work."""
        yield request(core, "catch_up")
        given = self._given[core.rank, core.index]
        if len(given) == self._asked[core]:
            given.append(next(self._tasks, None))
        self._asked[core] += 1
        return given[self._asked[core] - 1]


class Channel(Generic[T]):
    """A first-in, first-out mailbox between scalar units, such as a scheduler's and a core's."""

    def __init__(self, name: str) -> None:
        self.name = name

    @tracked
    def put(self, core: Core, item: T) -> Generator[Any, Any, None]:
        """Adds an item when the scalar unit gets here. To report finished work, use `barrier("ALL")` first."""
        yield request(core, "put", self, item)

    @tracked
    def get(self, core: Core) -> Generator[Any, Any, T]:
        """Stops issue until there is an item."""
        item: T = yield request(core, "get", self)
        return item
