"""The config keys of kv_shuffle, which say which pages move between which ranks."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from npusim.lang import ITEM_BYTES, ConfigError, Count, Kernel, Section, Whole

CACHES = ("k_cache", "v_cache")


def _to_list(pages: Any) -> Any:
    return pages.tolist() if hasattr(pages, "tolist") else pages


Pages = Annotated[list[Whole], BeforeValidator(_to_list)]


class Transfer(Section):
    """The sender's page `source[i]` is copied to the receiver's page `destination[i]`, in both caches."""

    sender: Whole
    receiver: Whole
    source: Pages
    destination: Pages
    round: Whole = Field(
        0, description="Each round is one launch, in increasing order. One transfer per rank and round"
    )

    @model_validator(mode="after")
    def _check_pages(self) -> Self:
        if self.receiver == self.sender:
            raise ConfigError("is the sender; a rank cannot send to itself", key=("receiver",), value=self.receiver)
        if len(self.destination) != len(self.source):
            problem = f"has length {len(self.destination)} and source has {len(self.source)}; they must be equal"
            raise ConfigError(problem, key=("destination",), value=self.destination)
        first_use: dict[int, int] = {}
        for i, page in enumerate(self.destination):
            if first_use.setdefault(page, i) != i:
                problem = f"repeats destination[{first_use[page]}]; a transfer writes each page once"
                raise ConfigError(problem, key=("destination", i), value=page)
        return self


class Schedule(Section):
    vector_cores: Count = Field(16, description="Vector cores per rank. Must be even: half move K, and half move V")
    drain: bool = Field(True, description='Finish the puts before signalling "done". false, as in SHMEM, is a race')
    overlap: bool = Field(False, description="Load one buffer while the other is stored")

    @model_validator(mode="after")
    def _check_even(self) -> Self:
        if self.vector_cores % 2:
            problem = "must be even: half of them move K, and half V"
            raise ConfigError(problem, key=("vector_cores",), value=self.vector_cores)
        return self


class Problem(Kernel):
    dtype: Literal["fp16", "bf16", "fp32", "fp8", "int8"] = "fp16"
    ranks: Count = Field(le=1024, description="Number of chips, or of dies on a 910C")
    pages: Count = Field(description="Number of pages in each rank's cache")
    kv_heads: Count
    page_size: Count = 128
    head_dim: Count = 128
    calls: Count = Field(1, description="How many times the whole list of rounds is run")
    transfers: list[Transfer]
    schedule: Schedule = Field(default_factory=Schedule)

    @model_validator(mode="after")
    def _check_transfers(self) -> Self:
        first_transfer: dict[tuple[int, int], int] = {}
        for i, transfer in enumerate(self.transfers):
            for role, rank in (("sender", transfer.sender), ("receiver", transfer.receiver)):
                if rank >= self.ranks:
                    problem = f"is out of range: with ranks = {self.ranks}, it must be 0 to {self.ranks - 1}"
                    raise ConfigError(problem, key=("transfers", i, role), value=rank)
                if (earlier := first_transfer.setdefault((transfer.round, rank), i)) != i:
                    problem = (
                        f"is in transfers[{earlier}] too, and a rank can be in only one transfer per round; "
                        f"both are in round {transfer.round}, so give one of them a different `round`"
                    )
                    raise ConfigError(problem, key=("transfers", i, role), value=rank)
            for name, pages in (("source", transfer.source), ("destination", transfer.destination)):
                for j, page in enumerate(pages):
                    if page >= self.pages:
                        problem = f"is out of range: with pages = {self.pages}, it must be 0 to {self.pages - 1}"
                        raise ConfigError(problem, key=("transfers", i, name, j), value=page)
        return self

    @property
    def page_bytes(self) -> int:
        return self.page_size * self.kv_heads * self.head_dim * ITEM_BYTES[self.dtype]

    def rounds(self) -> list[Mapping[int, Transfer]]:
        """For each round in order, the transfer of each rank that is not idle."""
        rounds: dict[int, dict[int, Transfer]] = {}
        for each in sorted(self.transfers, key=lambda each: each.round):
            rounds.setdefault(each.round, {}).update({each.sender: each, each.receiver: each})
        return [*rounds.values()] or [{}]
