"""The graph of operations, and the workspace tensors that connect them.

    x -+- w_dq --- RmsNorm --- w_uq_qr -+- transpose --- w_uk --- transpose --- q
       |                                +- RoPE ------------------------------- q_rope
       +- w_dkv_kr -+- RmsNorm --- scatter --- kv_cache
                    +- RoPE ------ scatter --- rope_cache

An int8 product has a quantisation before it and a dequantisation after it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from npusim.lang import Chip, Launch, Tile, ceil_div

from ... import graph
from ..problem import TILE_ROWS, Problem, by_token
from .caches import Caches
from .cube import TILE_K, Matmul
from .heads import Heads, Rope
from .projections import Dequantise, NormaliseQuery, QuantiseInput, Scaled, SumSlices
from .tokens import Rows, passes


class Pypto:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def launch(self, launch: Launch) -> None:
        tasks = Operations(self.problem, launch).tasks()
        launch.require_fit(q_rank=self.problem.q_rank, quant=self.problem.quant)
        graph.start(launch, tasks)

    def schedule_space(self) -> Mapping[str, Sequence[Any]]:
        """Every pass loads the weights again, so passes of only a few tokens are not tried."""

        def tiles(whole: int, other: int) -> tuple[int | None, ...]:
            return None, *(1 << power for power in range(9) if 1 << power < whole and other << power >= TILE_ROWS // 2)

        batch, q_len = self.problem.batch, self.problem.q_len
        return {"split_k": (False, True), "tile_batch": tiles(batch, q_len), "tile_q": tiles(q_len, batch)}

    def instruction_estimate(self) -> int:
        problem, k_steps = self.problem, 0
        for name in ("w_dq", "w_uq_qr", "w_dkv_kr"):
            depth, width = problem.weight_shapes[name]
            k_steps += ceil_div(depth, TILE_K) * ceil_div(width, _tile_n(name in problem.int8_weights))
        per_head = 60 if problem.quantises_cq else 34
        return problem.row_tiles * (4 * k_steps + per_head * problem.heads) + 14 * problem.tokens

    def caveats(self, chip: Chip) -> list[str]:
        problem, (sequences, tokens) = self.problem, self.problem.pass_shape
        extensions = {
            "a remainder of tokens": problem.batch % sequences or problem.q_len % tokens,
            "split_k with token tiles": problem.tiled and problem.schedule.split_k,
            "bnsd with token tiles": problem.tiled and problem.cache_mode == "bnsd",
            f"quant: {problem.quant} without token tiles": not problem.tiled and problem.quantises_x,
        }
        ours = ", ".join(name for name, used in extensions.items() if used)
        return [f"the schedule is our extension of PyPTO's to {ours}"] * bool(ours)


def _tile_n(int8: bool) -> int:
    return 256 if int8 else 64


class Operations:
    """The operations in program order. Each turns a pass into tasks, and the graph finds the edges between them."""

    def __init__(self, problem: Problem, launch: Launch) -> None:
        self.problem, self.launch = problem, launch
        self.operations: list[Callable[[Rows], Iterable[graph.Task]]] = []
        self.nz = problem.weight_layout == "nz"
        add = self.operations.append

        x = Scaled(by_token(launch.tensors["x"]))
        if problem.quantises_x:
            given, x = x.values, self.operand("x_int8", problem.hidden, quantised=True)
            add(QuantiseInput(launch, given, x, problem.q_rank).tasks)
        cq = self.project("qa", x, "w_dq", split_k=problem.schedule.split_k)
        c = self.operand("cq_normalised", problem.q_rank, quantised=problem.quantises_cq)
        add(NormaliseQuery(launch, problem, cq, c).tasks)
        q = self.project("qb", c, "w_uq_qr")
        if problem.tiled:  # this entry point dequantises whole rows; the static one dequantises head by head
            q = Scaled(self.dequantised("qb", q))
        kv = self.dequantised("kva", self.project("kva", x, "w_dkv_kr", split_k=problem.schedule.split_k))

        rope = Rope(launch, problem.dtype)
        heads = Heads(launch, q, rope)
        caches = Caches(launch, problem, kv, rope)
        w_uk = launch.tensors["w_uk"]
        absorb = Matmul(
            launch, "Matmul_qNope_wUk", heads.nope, w_uk, heads.absorbed, tile_n=128, nz=self.nz, split_k=False
        )
        add(heads.prepare_tasks)
        add(absorb.tasks)
        add(heads.output_tasks)
        add(caches.latent_tasks)
        add(rope.tasks)
        add(heads.rope_tasks)
        add(caches.key_tasks)

    def tasks(self) -> list[graph.Task]:
        return [task for rows in passes(self.problem) for operation in self.operations for task in operation(rows)]

    def matrix(self, name: str, width: int, dtype: str) -> Tile:
        return self.launch.workspace(name, (self.problem.tokens, width), dtype)

    def operand(self, name: str, width: int, *, quantised: bool) -> Scaled:
        if not quantised:
            return Scaled(self.matrix(name, width, self.problem.dtype))
        scales = self.launch.workspace(f"{name}_scale", (self.problem.tokens,), "fp32")
        return Scaled(self.matrix(name, width, "int8"), scales)

    def project(self, name: str, a: Scaled, weight: str, *, split_k: bool = False) -> Scaled:
        problem, launch = self.problem, self.launch
        (depth, width), int8 = problem.weight_shapes[weight], a.values.dtype == "int8"
        label = f"QuantMatmul_{name}" if int8 else f"Matmul_{name}"
        product = self.matrix(f"{name}_product", width, problem.dtype if not int8 else "fp32" if split_k else "int32")
        out = product.reshape(1, *product.shape)
        if split_k:
            shape = ceil_div(depth, TILE_K), *product.shape
            out = launch.workspace(f"{name}_slices", shape, "int32" if int8 else "fp32")
        left, right = a.values.reshape(1, *a.values.shape), launch.tensors[weight]
        matmul = Matmul(launch, label, left, right, out, tile_n=_tile_n(int8), nz=self.nz, split_k=split_k)
        self.operations.append(matmul.tasks)
        if split_k:
            self.operations.append(SumSlices(launch, label, out, product).tasks)
        return Scaled(product, a.token_scales, launch.tensors.get(f"{weight}_scale"), f"Dequant_{name}")

    def dequantised(self, name: str, product: Scaled) -> Tile:
        if not product.token_scales:
            return product.values
        out = self.matrix(f"{name}_dequantised", product.values.shape[1], self.problem.dtype)
        self.operations.append(Dequantise(self.launch, product, out, self.problem.q_rank).tasks)
        return out
