"""What the critical path's causes are called, and what helps against each."""

from typing import NamedTuple


class Cause(NamedTuple):
    name: str
    colour: str  # related causes share a hue, and none has a stage's colour
    remedy: str

    @property
    def in_a_sentence(self) -> str:
        return (
            "the " * self.name.startswith(("cube unit", "vector unit", "AI CPU", "launch", "direct", "tensor"))
            + self.name
        )


_FEWER_BYTES = "Larger tiles with longer rows move the same data in less time."
_LARGER_L0 = "Tiles that reuse each operand more load L0 less."

_CAUSES = {
    "cube": Cause("cube unit (M)", "#332288", "Only less work shortens it: look for padding and masked blocks."),
    "vector": Cause(
        "vector unit (V)", "#DDCC77", "Longer instructions, fewer barriers and no bank conflicts shorten it."
    ),
    "gm_to_l1": Cause("GM to L1 (cube MTE2)", "#117733", _FEWER_BYTES),
    "gm_to_ub": Cause("GM to UB (vector MTE2)", "#44AA99", _FEWER_BYTES),
    "ub_to_gm": Cause("UB to GM (MTE3)", "#A6D854", _FEWER_BYTES),
    "l0c_to_gm": Cause("L0C to GM (FIX)", "#4D7C0F", _FEWER_BYTES),
    "l0c_to_l1": Cause("L0C to L1 (FIX)", "#8C8C3A", ""),
    "direct": Cause("direct cube-vector path", "#999933", "Hand over narrower types."),
    "l1_to_l0a": Cause("L1 to L0A (MTE1)", "#B8C4EE", _LARGER_L0),
    "l1_to_l0b": Cause("L1 to L0B (MTE1)", "#7788CC", _LARGER_L0),
    "l2_read": Cause("L2 read bandwidth", "#C98BB0", "Reuse more of what is in L1 or UB already."),
    "l2_write": Cause("L2 write bandwidth", "#882255", "Write fewer or narrower intermediate results to GM."),
    "hbm": Cause("HBM bandwidth", "#EE3344", "Only fewer bytes shorten it: narrower types, or more hits in L2."),
    "gm_latency": Cause("GM latency", "#8C564B", "Keep more transfers in flight: load earlier, into more buffers."),
    "cross_core": Cause("cross-core latency", "#AA44CC", "Run the producer further ahead, or hand over less often."),
    "scalar": Cause("scalar issue", "#555555", "Fewer, larger instructions need less of it."),
    "ai_cpu": Cause("AI CPU", "#B8A100", "Fewer, larger tasks need less scheduling."),
    "link": Cause("link bandwidth", "#B22222", "Move fewer bytes, or spread them over more pairs of ranks."),
    "link_latency": Cause("link latency", "#F4A582", "Keep more transfers in flight."),
    "signal": Cause("signal latency", "#B39DDB", "Shake hands less often."),
    "tensor": Cause("tensor cores", "#332288", "Only less work shortens it: look for padding and masked tiles."),
    "fp32": Cause("FP32 work", "#DDCC77", "Overlap the softmax with matmuls, as style fa3 does."),
    "mufu": Cause("exponentials (MUFU)", "#999933", "Overlap the softmax with matmuls, as style fa3 does."),
    "gm_to_smem": Cause("GM to shared memory", "#117733", "Spread the keys over more CTAs, with kv_splits."),
    "gm_to_reg": Cause("GM to registers", "#44AA99", ""),
    "reg_to_gm": Cause("registers to GM", "#A6D854", ""),
    "reg_to_cluster": Cause("stores to another SM", "#8C8C3A", "Fewer kv_splits need fewer of them."),
    "cta_start": Cause("CTA start-up and fences", "#555555", "Fewer, longer CTAs need less of it."),
    "launch": Cause("launch", "#BBBBBB", "The kernel is too small for the chip: batch or fuse it."),
}


def cause(key: str) -> Cause:
    return _CAUSES.get(key) or Cause(key.replace("_", " "), "#444444", "")
