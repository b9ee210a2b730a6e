"""Signal words: integers in a rank's memory that any core can overwrite, and that a wait only looks at."""

from collections import defaultdict
from collections.abc import Generator
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple

import simpy


class Word(NamedTuple):
    name: str
    slot: int
    rank: int

    def __str__(self) -> str:
        return f"signal {self.name}[{self.slot}] of rank {self.rank}"


@dataclass(frozen=True, eq=False)
class Post:
    """A value on its way to a word."""

    value: int
    latency_ticks: int


@dataclass(eq=False)
class Look:
    """A wait for a word to hold `value`. Afterwards, `seen` is the post that made it so, if it took one."""

    value: int
    at_least: bool
    seen: Post | None = None

    def accepts(self, value: int) -> bool:
        return value >= self.value if self.at_least else value == self.value


class Words:
    """Each starts at 0. A waiting core sleeps until a post arrives, so its polls cost nothing to simulate."""

    def __init__(self, env: simpy.Environment) -> None:
        self._env = env
        self._posts: dict[Word, list[Post]] = defaultdict(list)
        self._changes: dict[Word, simpy.Event] = defaultdict(env.event)

    def value(self, word: Word) -> int:
        return self._posts[word][-1].value if self._posts[word] else 0

    def post(self, word: Word, post: Post) -> None:
        def arrive(_: simpy.Event) -> None:
            self._posts[word].append(post)
            if word in self._changes:
                self._changes.pop(word).succeed()

        self._env.timeout(post.latency_ticks).callbacks.append(arrive)

    def look(self, word: Word, look: Look) -> Generator[simpy.Event, Any, None]:
        while not look.accepts(self.value(word)):
            yield self._changes[word]
        # Only the first post that would have ended the wait orders anything. To have seen a later one is luck.
        posts = self._posts[word]
        enough = list(takewhile(lambda post: look.accepts(post.value), reversed(posts)))
        if len(enough) < len(posts) or not look.accepts(0):
            look.seen = enough[-1]
