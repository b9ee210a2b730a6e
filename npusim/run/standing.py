"""How far a run's kernel, schedule and chip have been compared with silicon. docs/accuracy.md has the figures."""

from typing import Any

from npusim.lang import Kernel
from npusim.run.chips import changes
from npusim.run.config import Config

_UNTIMED_PRESETS = ("ascend-910b4",)


def _compared_with(kernel: Any) -> str | None:
    """What `npusim validate` holds for a built-in kernel."""
    match kernel.type:
        case "flash_attention" if kernel.schedule.style == "xqa":
            return "related kernel: checked against TensorRT-LLM's decode, which has several kernels"
        case "flash_attention" if kernel.schedule.style == "fmha_short":
            return "related kernel: TensorRT-LLM's timings of such shapes are closer to style fmha_warp_specialized"
        case "flash_attention" if kernel.schedule.style not in ("pto", "catlass"):
            return "same schedule: fitted to and checked against published timings of this kernel"
        case "flash_attention" if kernel.schedule.style == "pto":
            return "same schedule: fitted to timings of PTO-ISA's kernel"
        case "flash_attention" if kernel.schedule.style == "catlass" and max(kernel.q_lens) == 1:
            return "same schedule: checked against CATLASS's kernel, at one decode shape"
        case "flash_attention" if kernel.schedule.style == "catlass":
            return "related kernel: checked against other attention kernels; this schedule was timed in decode only"
        case "mla_decode" | "mla_prolog":
            return "related kernel: checked against the vendor's operator, whose schedule differs"
        case "matmul" if kernel.dtype == "int8":
            return "related kernel: checked against CATLASS's int8 kernel, which also dequantises"
        case "matmul" if kernel.dtype != "fp32" and kernel.schedule.swizzle:
            return "same schedule: checked against timings of CATLASS's kernels"
        case "matmul" if kernel.dtype != "fp32":
            return "same schedule: fitted to timings of the Ascend C examples"
        case "copy" | "add":
            return "same schedule: fitted to published timings of this microbenchmark"
    return None


def validation_of(config: Config) -> str:
    """A kernel's own word comes first: a built-in one has its say where its schedule goes beyond upstream's."""
    kernel, chip = config.kernel, config.hardware
    own, untimed = kernel.validation(chip), Kernel.validation(kernel, chip)  # type: ignore[arg-type]
    text = _compared_with(kernel) or own if own == untimed else own
    if text.startswith(untimed):
        return text
    if changes(chip):
        return f"{untimed} on this modified chip (on a preset, {text})"
    if chip.base in _UNTIMED_PRESETS:
        return f"{untimed} on this chip (on the other presets, {text})"
    return text
