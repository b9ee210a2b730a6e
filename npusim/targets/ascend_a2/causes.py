"""What the critical path's causes are called on an Ascend chip, and what helps against each."""

from npusim.targets.causes import COMMON_CAUSES, Cause

_FEWER_BYTES = "Larger tiles with longer rows move the same data in less time."
_LARGER_L0 = "Tiles that reuse each operand more need fewer loads to L0."
_LESS_WORK = "Only less work shortens it: look for padding and masked blocks."
_VECTOR_KEYS = "vector_bytes_per_cycle", "vector_min_cycles", "vector_costs.*.latency_cycles"

CAUSES = COMMON_CAUSES | {
    "cube": Cause("cube unit (M)", "#332288", _LESS_WORK, ("cube_macs_*", "mmad_*", "unit_flag_cycles"), "the"),
    "vector": Cause(
        "vector unit (V)",
        "#DDCC77",
        "Longer instructions, fewer barriers and no bank conflicts shorten it.",
        _VECTOR_KEYS,
        "the",
    ),
    "gm_to_l1": Cause("GM to L1 (cube MTE2)", "#117733", _FEWER_BYTES, ("gm_to_l1.*", "gm_to_l1_nz.*")),
    "gm_to_ub": Cause("GM to UB (vector MTE2)", "#44AA99", _FEWER_BYTES, ("gm_to_ub.*",)),
    "ub_to_gm": Cause("UB to GM (MTE3)", "#A6D854", _FEWER_BYTES, ("ub_to_gm.*",)),
    "l0c_to_gm": Cause("L0C to GM (FIX)", "#4D7C0F", _FEWER_BYTES, ("l0c_to_gm.*",)),
    "l0c_to_l1": Cause("L0C to L1 (FIX)", "#8C8C3A", "", ("l0c_to_l1.*",)),
    "l1_to_l0a": Cause("L1 to L0A (MTE1)", "#B8C4EE", _LARGER_L0, ("l1_to_l0a.*",)),
    "l1_to_l0b": Cause("L1 to L0B (MTE1)", "#7788CC", _LARGER_L0, ("l1_to_l0b.*",)),
    "l1_to_gm": Cause("L1 to GM (cube MTE3)", "#C7E59A", _FEWER_BYTES),
    "l1_to_tables": Cause("L1 to the bias and scale tables", "#D5D9F5", "", ("l1_to_tables.*",)),
    "fill": Cause("fills of L1 and L0", "#99A8C8"),
    "direct": Cause("direct cube-vector path", "#999933", "Pass narrower types.", ("cube_vector_*",), "the"),
    "scalar": Cause("scalar issue", "#555555", "Use fewer, larger instructions.", ("*issue_cycles", "scalar_access_*")),
    "ai_cpu": Cause("AI CPU", "#B8A100", "Fewer, larger tasks need less scheduling.", ("ai_cpu.*",), "the"),
    "link": Cause(
        "link bandwidth", "#B22222", "Move fewer bytes, or spread them over more pairs of ranks.", ("links.*_gb_per_s",)
    ),
    "link_latency": Cause("link latency", "#F4A582", "Keep more transfers in flight.", ("links.round_trip_us",)),
    "signal": Cause("signal latency", "#B39DDB", "Exchange signals less often."),
}
