"""Flags with names, so that a kernel says what each one guards."""

from collections.abc import Iterator

from npusim.errors import fault


class Flag:
    """One or more ids of a pair of pipes, as in `K_FREE = Flag("MTE1_MTE2", 0, 1)`.

    `K_FREE[p]` is the flag with the p-th id alone, such as that of one half of a double buffer.
    """

    def __init__(self, pair: str, *ids: int) -> None:
        self.pair, self.ids = pair, ids
        self._single = {place: Flag(pair, each) if len(ids) > 1 else self for place, each in enumerate(ids)}

    def __getitem__(self, place: int) -> "Flag":
        if place not in self._single:
            raise fault("flag", f"{self} has no position {place!r}; the positions are 0 to {len(self.ids) - 1}")
        return self._single[place]

    def __iter__(self) -> Iterator["Flag"]:
        return iter(self._single.values())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Flag) and (self.pair, self.ids) == (other.pair, other.ids)

    def __hash__(self) -> int:
        return hash((self.pair, self.ids))

    def __repr__(self) -> str:
        return f"Flag{(self.pair, *self.ids)}"
