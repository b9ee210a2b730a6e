"""What fmha_v2's short-sequence kernel, which holds all of K and V on chip, fixes at compile time."""

from dataclasses import astuple, dataclass
from typing import Annotated, Literal

from pydantic import Field

from npusim.lang import ITEM_BYTES, ConfigError, Count, Whole

Load = Literal["tma", "ldgsts"]

STEP = 64  # query rows per pass: the M side of one wgmma
_WARPGROUP_THREADS = 128
_MBARRIER_BYTES = 8
_Q_BUFFERS = 2
_WIDEST_WGMMA = 256
_LDGSTS_Q, _LDGSTS_K, _LDGSTS_V, _HEADS_APART, _SOFTCAP = 0x1, 0x2, 0x4, 0x20, 0x800


@dataclass(frozen=True, kw_only=True)
class SharedMemory:
    """One CTA's shared memory, part by part."""

    q_bytes: int  # both buffers
    k_bytes: int
    v_bytes: int
    o_bytes: int  # where two warpgroups add their partial outputs
    softmax_bytes: int  # where they exchange row maxima and sums
    barrier_bytes: int
    alignment_bytes: int

    @property
    def total_bytes(self) -> int:
        return sum(astuple(self))


@dataclass(frozen=True, kw_only=True)
class KernelTraits:
    """One build of the kernel. Tiles and wgmma shapes are (M, N, K)."""

    q_load: Load
    k_load: Load
    v_load: Load
    heads_interleaved: bool  # [tokens, heads, 3, d] rather than [tokens, 3, heads, d]
    softcap: bool
    causal: bool
    sliding_window: bool
    threads: int
    scores_tile: tuple[int, int, int]  # warpgroups split N
    output_tile: tuple[int, int, int]  # warpgroups split K
    scores_wgmma: tuple[int, int, int]
    output_wgmma: tuple[int, int, int]
    q_buffers: int
    swizzle_bytes: int
    shared_memory: SharedMemory


def kernel_traits(
    *,
    seq_len: Annotated[Count, Field(multiple_of=STEP)],
    head_dim: Annotated[Count, Field(multiple_of=16, le=_WIDEST_WGMMA)],
    dtype: Literal["fp16", "bf16", "int8", "fp8"] = "fp16",
    warps_n: Annotated[Count, Field(le=2)] = 1,
    flags: Whole = 0x8,
    mask_version: Annotated[Count, Field(ge=2, le=4)] = 2,
) -> KernelTraits:
    """The traits of the short-sequence kernel built for `seq_len` keys, which `warps_n` warpgroups share.

    In `flags`, 0x1, 0x2 and 0x4 load Q, K and V with LDGSTS instead of TMA, 0x20 stops interleaving the heads, and
    0x800 turns softcap on. As upstream, other bits are ignored, the default's among them. `mask_version` is 2 for
    padding only, 3 for causal and 4 for a sliding window.

    Raises ConfigError for a shape that cannot be built. Whether the total fits an SM is the caller's question.
    """
    item_bytes = ITEM_BYTES[dtype]
    depth = 32 // item_bytes  # a wgmma consumes 32 bytes of each row
    if head_dim % depth:
        problem = f"must be a multiple of {depth}, the depth of one {dtype} wgmma"
        raise ConfigError(problem, key=("head_dim",), value=head_dim)
    if item_bytes == 1 and seq_len in (64, 192):
        problem = f"upstream's transposer of {dtype} V does not compile at this length; use {seq_len + STEP}"
        raise ConfigError(problem, key=("seq_len",), value=seq_len)

    def load(bit: int) -> Load:
        return "ldgsts" if flags & bit else "tma"

    row_bytes = head_dim * item_bytes
    width = max(n for n in range(8, _WIDEST_WGMMA + 1, 8) if seq_len // warps_n % n == 0)
    exchanged_rows = warps_n * STEP if warps_n > 1 else 0
    # V completes on K's barrier, and gets none of its own even when it alone uses TMA.
    barriers = _Q_BUFFERS * (load(_LDGSTS_Q) == "tma") + (load(_LDGSTS_K) == "tma")
    return KernelTraits(
        q_load=load(_LDGSTS_Q),
        k_load=load(_LDGSTS_K),
        v_load=load(_LDGSTS_V),
        heads_interleaved=not flags & _HEADS_APART,
        softcap=bool(flags & _SOFTCAP),
        causal=mask_version >= 3,
        sliding_window=mask_version == 4,
        threads=_WARPGROUP_THREADS * warps_n,
        scores_tile=(STEP, seq_len, head_dim),
        output_tile=(STEP, head_dim, seq_len),
        scores_wgmma=(STEP, width, depth),
        output_wgmma=(STEP, head_dim, depth),
        q_buffers=_Q_BUFFERS,
        swizzle_bytes=128 if row_bytes >= 128 else 64,
        shared_memory=SharedMemory(
            q_bytes=_Q_BUFFERS * STEP * row_bytes,
            k_bytes=seq_len * row_bytes,
            v_bytes=seq_len * row_bytes,
            o_bytes=exchanged_rows * head_dim * (4 if item_bytes == 1 else 2),  # 8-bit builds exchange 32-bit sums
            softmax_bytes=exchanged_rows * ITEM_BYTES["fp32"],
            barrier_bytes=barriers * _MBARRIER_BYTES,
            alignment_bytes=1024,
        ),
    )
