"""Puts the problem, its tensors, its tiling and the two programs together."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from pydantic import model_validator

from npusim.lang import Array, Chip, ConfigError, Input, Launch, Output, Table, ceil_div

from ..paging import PAGE_KEYS, Shapes
from . import pto
from .buffers import CubeBuffers, VectorBuffers, fitting_schedule
from .cube import Cube
from .direct import DirectCube, DirectVector
from .dispatch import dispatch_of
from .finish import Finish
from .layouts import layout_of
from .masks import Mask, mask_of
from .merge import Merge
from .problem import Problem
from .reference import attention
from .schedules import CatlassSchedule, PtoSchedule
from .softmax import Softmax
from .tiling import Tiling
from .vector import Vector
from .widen import Widener
from .workspace import Workspace

_NOT_IN_PTO = "style pto does not do {}: it follows PTO-ISA's kernel, which has no such stage; use style catlass"


class FlashAttention(Problem):
    """Attention with grouped heads and ragged batches, under any mask and cache layout."""

    @model_validator(mode="after")
    def _within_its_style(self) -> Self:
        if isinstance(self.schedule, PtoSchedule):
            for key, feature in self.beyond_upstream().items():
                raise self.refusal(key, _NOT_IN_PTO.format(feature))
        elif self.schedule.handoff == "direct":
            for key, feature in self.beyond_upstream().items():
                if key in ("mask", "kv_dtype"):
                    raise self.refusal(key, f"handoff direct does not do {feature}; use handoff gm")
        return self

    def fitted(self, chip: Chip) -> Self:
        if not isinstance(self.schedule, CatlassSchedule):
            return self
        if self.schedule.handoff == "direct" and not chip.cube_vector_bytes_per_cycle:
            problem = f"{chip.name} has no such path; set hardware.cube_vector_bytes_per_cycle (the Ascend 950 has 128)"
            raise ConfigError(problem, key=("schedule", "handoff"), value="direct")
        return self.model_copy(update={"schedule": fitting_schedule(self, self.schedule, chip)})

    def inputs(self, given: Shapes) -> Mapping[str, Input]:
        inputs = layout_of(self).inputs(given)
        if "v_block_table" in inputs and isinstance(self.schedule, PtoSchedule):
            raise ConfigError(_NOT_IN_PTO.format("a v_block_table"), key=("schedule", "style"), value="pto")
        if self.sinks:
            inputs["sinks"] = Input((self.heads,), "fp32")
        if self.mask == "custom":
            width = max(1, *self.kv_lens, *given.get("mask", ())[1:2])
            inputs["mask"] = Table((sum(self.q_lens), width), "bool")
        return inputs

    def outputs(self, inputs: Mapping[str, Input]) -> Mapping[str, Output]:
        # P is rounded to dtype on its way to the cube, so a wider output is no more exact.
        tolerance, rows = 0.01 if "bf16" in (self.dtype, self.out_dtype) else 0.002, (sum(self.q_lens), self.heads)
        outputs = {"o": Output((*rows, self.value_dim), self.out_dtype or self.dtype, tolerance)}
        if self.return_lse:
            outputs["lse"] = Output(rows, "fp32", 0.001)
        if self.return_softmax_stats:
            outputs["softmax_stats"] = Output((*rows, 2), "fp32", 0.001)
        return outputs

    def check_tables(self, tables: Mapping[str, Array], inputs: Mapping[str, Input]) -> None:
        layout_of(self).check_tables(tables, inputs)

    def launch(self, launch: Launch) -> None:
        schedule = self.schedule
        if isinstance(schedule, PtoSchedule):
            pto.start(pto.Tiling(self, schedule), launch)
            return
        tiling, layout, workspace = Tiling(self, launch.tables), layout_of(self), Workspace.allocate(self, launch)
        layout.bind(launch)
        dispatch = dispatch_of(tiling, launch)
        cube_buffers, ub = CubeBuffers(self, schedule, launch), VectorBuffers(self, schedule, launch)
        widener = Widener(tiling, launch, layout, ub) if self.quantised else None
        merge = Merge(self, launch, dispatch.token_parts) if any(dispatch.token_parts) else None
        softmax = Softmax(self, ub, workspace, tiling.mask.table(launch))
        for_cube = dispatch, cube_buffers, workspace, layout.q, widener or layout
        for_vector = dispatch, softmax, Finish(self, launch, ub, merge), widener
        direct = schedule.handoff == "direct"
        cube = DirectCube(ub, *for_cube) if direct else Cube(*for_cube)
        vector = DirectVector(cube_buffers.l1_p, *for_vector) if direct else Vector(*for_vector)
        sizes = schedule.model_dump(include={"tile_q", "tile_kv", "softmax_rows", "prelaunch"})
        launch.require_fit(head_dim=self.head_dim, head_dim_v=self.value_dim, **sizes)
        launch.count_flops(self._flops(tiling.mask))
        launch.start(cube=cube.program, vector=vector.program, tasks=dispatch.task_count)

    def schedule_space(self, chip: Chip) -> Mapping[str, Sequence[Any]]:
        """Within the config's style."""
        if isinstance(self.schedule, PtoSchedule):
            tiles = {"tile_q": (128, 64, 256), "tile_kv": (256, 128, 512, 1024), "cube_kv": (128, 64, 256)}
            return tiles | {"prelaunch": (4, 1, 2, 6), "fifo_depth": (8, 4, 12), "sync_period": (1, 2, 4)}
        # Each part's output goes through GM, which only pays for few query rows.
        splits = (1, "auto", 2, 3, 4, 6, 8, 12, 24) if sum(self.q_lens) <= 128 * chip.cube_cores // 8 else (1, "auto")
        return {
            "kv_splits": splits,
            "tile_kv": (512, 128, 256, 1024, 2048),
            "tile_q": (128, *(rows for rows in (16, 32, 64, 96) if rows < max(self.q_lens) * self.group_heads)),
            "prelaunch": (2, 0, 1, 3, 4),
            "softmax_rows": (None, 8, 16, 32, 64),
            "scheduler": ("static", "persistent"),
        } | ({"handoff": ("gm", "direct")} if chip.cube_vector_bytes_per_cycle else {})

    def reference(self, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        return attention(self, inputs)

    def flops(self) -> tuple[int, str]:
        return self._flops(mask_of(self)), self.dtype

    def _flops(self, mask: Mask) -> int:
        return 2 * sum(map(mask.pairs, range(len(self.q_lens)))) * self.heads * (self.head_dim + self.value_dim)

    def extensions(self) -> list[str]:
        """What this run has that its style's upstream kernel does not cover."""
        if isinstance(self.schedule, PtoSchedule):
            return pto.Tiling(self, self.schedule).extensions()
        found = {
            f"head size {self.head_dim}": self.head_dim > 128,
            "a direct handoff": self.schedule.handoff == "direct",
            "a KV split": self.schedule.kv_splits != 1,
            "the persistent scheduler": self.schedule.scheduler == "persistent",
        }
        return list(dict.fromkeys([*self.beyond_upstream().values(), *(name for name, used in found.items() if used)]))

    def validation(self, chip: Chip) -> str:
        if beyond := self.extensions():
            upstream = "PTO-ISA" if isinstance(self.schedule, PtoSchedule) else "CATLASS"
            return f"not compared with silicon; the schedule is our extension of {upstream}'s to {', '.join(beyond)}"
        return super().validation(chip)

    def instruction_estimate(self) -> int:
        if isinstance(self.schedule, PtoSchedule):
            return pto.Tiling(self, self.schedule).instruction_estimate()
        tiling, total = Tiling(self), 0.0
        a_piece = 6.25 + 2 * ceil_div(PAGE_KEYS, self.page_keys) + self.quantised * 32
        for sequence, q_len in enumerate(self.q_lens):
            tokens, keys = min(q_len, tiling.tile_q), tiling.mask.pairs(sequence) / q_len
            rows = tokens * tiling.head_tile(q_len)
            chunks = ceil_div(rows, 2 * tiling.softmax_rows)
            a_key = min(2, rows) * (26 * chunks + 5) / tiling.tile_kv + a_piece / PAGE_KEYS
            total += tiling.tasks_of_sequence(q_len) * (a_key * keys + 50 * (self.mask != "none") + 20)
        return int(total)
