"""One head of attention on an Ascend 950, in seven versions. Each changes one thing in the version before it.

The schedules are those of Huawei's Flash Attention Lite sample (hicann/cann-samples). Its last version is built in, as
style `lite` of flash_attention. docs/lite-attention.md goes through them.
"""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from rolling import Rolling
from v0_through_gm import DIM, TILE, ThroughGm
from v1_results_to_ub import ResultsToUb
from v2_p_to_l1 import PToL1
from v3_pairs import Pairs
from v4_two_l0_slots import TwoL0Slots
from v5_early_v import EarlyV

from npusim.lang import Count, Input, Kernel, Output

VERSIONS = {"v0": ThroughGm, "v1": ResultsToUb, "v2": PToL1, "v3": Pairs, "v4": TwoL0Slots, "v5": EarlyV}
VERSIONS["rolling"] = Rolling


class Attention(Kernel):
    version: Literal[*VERSIONS]
    q_len: Annotated[Count, Field(multiple_of=TILE)]
    kv_len: Annotated[Count, Field(multiple_of=2 * TILE)]
    depth: Annotated[Count, Field(ge=2, le=4)] = Field(4, description="Of the rolling version: blocks in flight")

    def inputs(self, given):
        keys = Input((self.kv_len, DIM), "bf16")
        return {"q": Input((self.q_len, DIM), "bf16"), "k": keys, "v": keys}

    def outputs(self, inputs):
        return {"o": Output((self.q_len, DIM), "bf16")}

    def reference(self, inputs):
        q, k, v = (inputs[name].astype(np.float64) for name in "qkv")
        scores = q @ k.T / DIM**0.5
        weights = np.exp(scores - scores.max(axis=1, keepdims=True))
        return {"o": weights @ v / weights.sum(axis=1, keepdims=True)}

    def flops(self):
        return 4 * self.q_len * self.kv_len * DIM, "bf16"

    def instruction_estimate(self):
        return 18 * (self.q_len // TILE) * (self.kv_len // TILE)

    def launch(self, launch):
        version = VERSIONS[self.version](self, launch)
        launch.start(cube=version.cube, vector=version.vector, groups=version.groups, tasks=self.q_len // TILE)
