"""Which kernel and grid TRT-LLM-gen's runner picks. The kernels are closed and Blackwell-only, and not simulated."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from npusim.lang import ConfigError, Count, ceil_div

from ...models import check_head_groups

KernelType = Literal["context", "swaps_mma_ab", "keeps_mma_ab"]
HeadDim = Annotated[Count, Field(ge=32, le=2048)]

_MLA_DIMS = (576, 512)
LARGEST_CLUSTER = 16


@dataclass(frozen=True, kw_only=True)
class KernelSelection:
    """A kernel and its launch."""

    kernel_type: KernelType
    head_tile: int  # grouped query heads that a CTA has room for
    two_cta_mma: bool  # two CTAs share each matmul
    kv_splits: int
    head_dim_v_per_cta: int
    reduction: Literal["none", "gmem", "cga"]  # splits merge through global memory, or a cluster's shared memory
    scheduler: Literal["static", "persistent"]
    grid: tuple[int, int, int]  # query tiles x KV splits, head tiles x V splits, sequences


def select_kernel(
    *,
    phase: Literal["prefill", "decode"],
    sms: Count,
    batch: Count = 1,
    q_len: Count,
    kv_len: Count,
    heads: Count,
    kv_heads: Count | None = None,
    head_dim: HeadDim = 128,
    head_dim_v: HeadDim | None = None,
    window: Count | None = None,
    chunk: Count | None = None,
    clusters_fit: bool = True,
) -> KernelSelection:
    """What TRT-LLM-gen launches on a GPU of `sms` SMs when FlashInfer calls it. See docs/hopper-selection.md.

    `q_len` and `kv_len` are the batch's longest. `kv_heads` defaults to `heads` and `head_dim_v` to `head_dim`; head
    dims of 576 and 512 mean MLA decode. `window` counts the query's own token. `clusters_fit=False` stands for the
    driver's answer that the clusters cannot all be resident at once.

    Raises ConfigError for arguments that contradict each other, and for those that upstream refuses.
    """
    kv_heads, head_dim_v = kv_heads or heads, head_dim_v or head_dim
    mla = (head_dim, head_dim_v) == _MLA_DIMS
    check_head_groups(heads, kv_heads)
    _check_local_mask(kv_len, window, chunk)
    if phase == "prefill":
        if mla:
            problem = "head dims 576 and 512 are MLA decode's; MLA prefill has head_dim 192 and head_dim_v 128"
            raise ConfigError(problem, key=("phase",), value=phase)
        return KernelSelection(
            kernel_type="context",
            head_tile=1,
            two_cta_mma=False,
            kv_splits=1,
            head_dim_v_per_cta=head_dim_v,
            reduction="none",
            scheduler="persistent",
            grid=(ceil_div(q_len, 128 if head_dim == 256 else 256), heads, batch),
        )
    if kv_len < q_len:
        problem = f"includes the new tokens, so in decode it must be at least q_len ({q_len})"
        raise ConfigError(problem, key=("kv_len",), value=kv_len)

    group = heads // kv_heads
    swaps = _mla_swaps(group, batch * q_len, kv_len, sms) if mla else group <= 16 and head_dim != 32
    head_tile = (8 if group <= 8 else 16) if swaps else (64 if mla else 32)
    if group > head_tile and group % head_tile:
        problem = (
            f"with kv_heads {kv_heads} makes groups of {group}, and the kernel takes {head_tile} heads per CTA; "
            f"a group must be smaller than {head_tile} or a multiple of it"
        )
        raise ConfigError(problem, key=("heads",), value=heads)
    two_cta = mla and not swaps and group == 128
    step_kv = 128 if mla and not swaps else 256
    kv_steps = ceil_div(_span(kv_len, window, chunk, step_kv), step_kv)

    def launch(channels: int) -> tuple[int, tuple[int, int, int]]:
        """The KV splits and the grid, when a CTA computes this many output channels."""
        x, y = q_len, heads // min(group, head_tile) * (head_dim_v // channels)
        if two_cta:
            x, y = x * 2, y // 4
        splits = _splits(kv_steps, x * y * batch, sms)
        return splits, (x * splits, y, batch)

    low_latency = mla and batch == 1 and q_len <= 16
    channels = 256 if two_cta else head_dim_v
    splits, grid = launch(channels)
    if mla and not two_cta:
        # SMs that are still idle take a part of V each, which may leave room for fewer KV splits.
        needed_sms = grid[0] * grid[1] * grid[2] * (1 if low_latency else 2)
        if needed_sms <= sms:
            channels = 128 if 2 * needed_sms <= sms else 256
            splits, grid = launch(channels)
    cluster = swaps and splits <= LARGEST_CLUSTER and clusters_fit and not low_latency
    return KernelSelection(
        kernel_type="swaps_mma_ab" if swaps else "keeps_mma_ab",
        head_tile=head_tile,
        two_cta_mma=two_cta,
        kv_splits=splits,
        head_dim_v_per_cta=channels,
        reduction="none" if splits == 1 else "cga" if cluster else "gmem",
        scheduler="persistent" if splits == 1 else "static",
        grid=grid,
    )


def _check_local_mask(kv_len: int, window: int | None, chunk: int | None) -> None:
    if chunk and chunk.bit_count() != 1:
        raise ConfigError("must be a power of two", key=("chunk",), value=chunk)
    if window and chunk and kv_len > max(window, chunk):
        problem = f"and window ({window}) are both below kv_len ({kv_len}), and a kernel applies only one; drop either"
        raise ConfigError(problem, key=("chunk",), value=chunk)


def _span(kv_len: int, window: int | None, chunk: int | None, step_kv: int) -> int:
    """The most keys that one query reads. A window may begin anywhere within a step."""
    if window and kv_len > window:
        return min(kv_len, window + step_kv - 1)
    return min(kv_len, chunk or kv_len)


def _splits(kv_steps: int, ctas: int, sms: int) -> int:
    """The most splits that fit in one wave, with at least one step each."""
    return min(kv_steps, max(1, sms // ctas))


def _mla_swaps(group: int, tokens: int, kv_len: int, sms: int) -> bool:
    """Large groups take the small head tile only if that makes a single wave of short CTAs."""
    ctas = tokens * ceil_div(group, 16)
    keys_per_cta = ceil_div(kv_len, _splits(ceil_div(kv_len, 256), ctas, sms))
    return group <= 32 or (ctas <= sms and keys_per_cta <= 1024)
