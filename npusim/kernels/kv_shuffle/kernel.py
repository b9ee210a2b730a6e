"""The shuffle's tensors, its reference and its launch."""

from collections.abc import Mapping

from npusim.lang import Array, Chip, ConfigError, Input, Launch, Output, ceil_div

from .problem import CACHES, Problem
from .vector import BUFFER_BYTES, Shuffler


class KvShuffle(Problem):
    """Copies pages of the K and V caches from rank to rank, over the links between chips."""

    def inputs(self, given: Mapping[str, tuple[int, ...]]) -> Mapping[str, Input]:
        shape = self.ranks, self.pages, self.page_size, self.kv_heads, self.head_dim
        return dict.fromkeys(CACHES, Input(shape, self.dtype))

    def outputs(self, inputs: Mapping[str, Input]) -> Mapping[str, Output]:
        return {name: Output(inputs[name].shape, self.dtype, tolerance=0) for name in CACHES}

    def reference(self, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        """The reference keeps the caches' own type, because a copy is exact."""
        caches = {name: inputs[name].copy() for name in CACHES}
        for each in sorted(self.transfers, key=lambda each: each.round) * self.calls:
            for cache in caches.values():
                cache[each.receiver, each.destination] = cache[each.sender, each.source]
        return caches

    def instruction_estimate(self) -> int:
        cores = self.schedule.vector_cores
        chunks = cores * ceil_div(ceil_div(self.page_bytes, cores // 2), BUFFER_BYTES)
        return 2 * chunks * self.calls * sum(len(each.source) for each in self.transfers)

    def validation(self, chip: Chip) -> str:
        return "not compared with silicon: this kernel has no published timing; link rates are from DMA timings"

    def launch(self, launch: Launch) -> None:
        cores, available = self.schedule.vector_cores, 2 * launch.chip.cube_cores
        if cores > available:
            problem = f"must be at most {available}, the chip's vector cores"
            raise ConfigError(problem, key=("schedule", "vector_cores"), value=cores)
        shuffler = Shuffler(self, launch)
        launch.require_fit(ping_pong_buffer_bytes=BUFFER_BYTES)
        launch.start(vector=shuffler, groups=cores // 2, tasks=self.calls * len(self.transfers))
