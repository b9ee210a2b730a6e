"""Merges the repeats of a finding into one finding with a count."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import replace

from npusim.errors import Finding


class Tally:
    def __init__(self) -> None:
        self._first: dict[Hashable, Finding] = {}
        self._counts: Counter[Hashable] = Counter()
        self._excuses: dict[Hashable, Callable[[], bool]] = {}
        self.on_new: Callable[[Finding], None] = lambda finding: None

    def add(self, key: Hashable, describe: Callable[[], Finding], unless: Callable[[], bool] = bool) -> None:
        """Findings with one key are repeats. Only the first is described. `unless` can drop it at the end."""
        if key not in self._first:
            self._excuses[key] = unless
            self._first[key] = describe()
            self.on_new(self._first[key])
        self._counts[key] += 1

    def findings(self) -> list[Finding]:
        kept = (key for key in self._first if not self._excuses[key]())
        return [replace(self._first[key], count=self._counts[key]) for key in kept]

    def take(self) -> list[Finding]:
        """The findings since the last call."""
        findings = self.findings()
        self._first.clear()
        self._counts.clear()
        return findings
