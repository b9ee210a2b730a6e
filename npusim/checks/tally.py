"""Merges the repeats of a finding into one finding with a count."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import replace

from npusim.errors import Finding


class Tally:
    def __init__(self) -> None:
        self._first: dict[Hashable, Finding] = {}
        self._counts: Counter[Hashable] = Counter()
        self.on_new: Callable[[Finding], None] = lambda finding: None

    def add(self, key: Hashable, describe: Callable[[], Finding]) -> None:
        """Findings with one key are repeats. Only the first is described."""
        if key not in self._first:
            self._first[key] = describe()
            self.on_new(self._first[key])
        self._counts[key] += 1

    def findings(self) -> list[Finding]:
        return [replace(finding, count=self._counts[key]) for key, finding in self._first.items()]
