"""The causes of time on the critical path that all families have."""

from typing import NamedTuple


class Cause(NamedTuple):
    name: str
    colour: str  # related causes share a hue, and none has a stage's colour
    remedy: str = ""
    constants: tuple[str, ...] = ()  # patterns of the hardware keys behind it; a key belongs to the first that matches
    article: str = ""

    @property
    def in_a_sentence(self) -> str:
        return f"{self.article} {self.name}".lstrip()


COMMON_CAUSES = {
    "gm_latency": Cause(
        "GM latency",
        "#8C564B",
        "Keep more transfers in flight: load earlier, into more buffers.",
        ("gm_to_*.latency_cycles", "*_to_gm.latency_cycles", "hbm_latency_cycles"),
    ),
    "l2_read": Cause(  # also the time of writes, where they share this bandwidth
        "L2 bandwidth",
        "#C98BB0",
        "Reuse more of what the core has loaded, pass narrower results through GM, and align rows to 512 bytes.",
        ("l2_read_*", "l2_load_slowdown", "l2_split_cycles"),
    ),
    "l2_write": Cause(
        "L2 write bandwidth", "#882255", "Write fewer or narrower intermediate results to GM.", ("l2_write_*",)
    ),
    "hbm": Cause(
        "HBM bandwidth",
        "#EE3344",
        "Only fewer bytes shorten it: narrower types, or more hits in L2.",
        ("hbm_gb_per_s", "same_address_cycles"),
    ),
    "cross_core": Cause(
        "cross-core latency", "#AA44CC", "Run the producer further ahead, or signal less often.", ("cross_core_cycles",)
    ),
    "launch": Cause(
        "launch",
        "#BBBBBB",
        "The kernel is too small for the chip: batch or fuse it.",
        ("*launch_us", "*dispatch_us"),
        "the",
    ),
}
