"""v0: every buffer has one slot, nothing overlaps, and the cores pass their results through GM.

A task is 128 queries, and it goes through the keys in blocks of 128. Each block has four stages: QK and PV on the cube
core, and softmax and update on the two vector cores, which take 64 queries each.
"""

import functions

from npusim.lang import Index, stage

TILE = DIM = 128
HALF = TILE // 2
# Cross-core flags. From v3 on, the second slot of each buffer has the next id.
SCORES_READY, P_READY, OUT_READY, UPDATED = 0, 2, 6, 8


class ThroughGm:
    slots = 1  # of K, V and P in L1, and of the buffers in UB that hold one block

    def __init__(self, kernel, launch):
        self.q, self.k, self.v, self.o = (launch.tensors[name] for name in "qkvo")
        self.blocks, self.groups = kernel.kv_len // TILE, min(kernel.q_len // TILE, launch.chip.cube_cores)
        self.l1_q = launch.buffer("L1", "Q", (TILE, DIM), "bf16")
        self.l1_k, self.l1_v, self.l1_p = (launch.buffer("L1", name, (self.slots, TILE, DIM), "bf16") for name in "KVP")
        self.l0a, self.l0b = (launch.buffer(f"L0{name}", name, (2, TILE, DIM), "bf16") for name in "AB")
        self.l0c = launch.buffer("L0C", "C", (4, TILE, DIM), "fp32")
        self.scores = launch.buffer("UB", "scores", (2, TILE, HALF), "fp32")
        self.block_out = launch.buffer("UB", "block output", (2, HALF, DIM), "fp32")
        self.out = launch.buffer("UB", "output", (HALF, DIM), "fp32")
        self.narrow = launch.buffer("UB", "P or O in bf16", (TILE, HALF), "bf16")
        self.row_max, self.row_sum = (launch.buffer("UB", name, (HALF,), "fp32") for name in ("row max", "row sum"))
        self.rescale = launch.buffer("UB", "rescale", (self.slots, HALF), "fp32")
        self.allocate_handoff(launch)

    def allocate_handoff(self, launch):
        """Each task has its own tiles in GM, which all its blocks use."""
        self.gm_scores, self.gm_out = (launch.workspace(name, self.q.shape, "fp32") for name in ("scores", "block_out"))
        self.gm_p = launch.workspace("p", self.q.shape, "bf16")

    def first_rows(self, core):
        return range(core.index * TILE, self.q.shape[0], self.groups * TILE)

    def cube(self, core):
        for row in self.first_rows(core):
            core.copy(self.l1_q, self.q[row : row + TILE])
            core.sync("MTE2_MTE1", 2)
            yield from self.cube_task(core, row)

    def cube_task(self, core, row):
        for block in range(self.blocks):
            self.qk(core, 0, block, row)
            self.pv(core, 0, block, row)
            core.cross_wait(UPDATED, "MTE2")
            yield

    @stage("QK", numbered_by="block")
    def qk(self, core, slot, block: Index, row: Index):
        core.copy(self.l1_k[slot], self.k[block * TILE : block * TILE + TILE])
        core.sync("MTE2_MTE1", 0)
        core.copy(self.l0a[0], self.l1_k[slot])
        core.copy(self.l0b[0], self.l1_q)
        self.multiply(core)
        self.send_scores(core, slot, row)
        core.cross_set(SCORES_READY + slot, "FIX")

    @stage("PV", numbered_by="block")
    def pv(self, core, slot, block: Index, row: Index):
        self.receive_p(core, slot, row)
        core.sync("MTE1_MTE2", 0)
        core.copy(self.l1_v[slot], self.v[block * TILE : block * TILE + TILE])
        core.sync("MTE2_MTE1", 0)
        core.copy(self.l0b[0], self.l1_v[slot], transpose=True)
        self.multiply(core)
        self.send_out(core, slot, row)
        core.cross_set(OUT_READY + slot, "FIX")

    def multiply(self, core):
        core.sync("MTE1_M", 0)
        core.mmad(self.l0c[0], self.l0a[0], self.l0b[0])
        core.sync("M_FIX", 0)

    def send_scores(self, core, slot, row):
        core.fixpipe(self.gm_scores[row : row + TILE], self.l0c[0])
        core.barrier("FIX")

    def send_out(self, core, slot, row):
        core.fixpipe(self.gm_out[row : row + TILE], self.l0c[0])
        core.barrier("FIX")

    def receive_p(self, core, slot, row):
        core.cross_wait(P_READY, "MTE2")
        core.copy(self.l1_p[slot], self.gm_p[row : row + TILE])
        core.barrier("ALL")
        core.copy(self.l0a[0], self.l1_p[slot], transpose=True)
        core.barrier("ALL")

    def vector(self, core):
        half, result = core.sub_index * HALF, self.narrow.view(HALF, DIM)
        for row in self.first_rows(core):
            core.duplicate(self.out, 0)
            yield from self.vector_task(core, half, row)
            with core.labelled("finish"):
                functions.finish(core, result, self.out, self.row_sum)
                core.sync("V_MTE3", 2)
                core.copy(self.o[row + half : row + half + HALF], result)
                core.sync("MTE3_V", 2)

    def vector_task(self, core, half, row):
        for block in range(self.blocks):
            self.softmax(core, 0, half, block == 0, block, row)
            self.update(core, 0, half, block, row)
            core.cross_set(UPDATED, "V")
            yield

    @stage(numbered_by="block")
    def softmax(self, core, slot, half, first, block: Index, row: Index):
        self.receive_scores(core, slot, half, row)
        functions.softmax(core, self.scores[slot], self.row_max, self.row_sum, self.rescale[slot], DIM**-0.5, first)
        self.send_p(core, slot, half, row)

    @stage(numbered_by="block")
    def update(self, core, slot, half, block: Index, row: Index):
        self.receive_out(core, slot, half, row)
        functions.update(core, self.out, self.block_out[slot], self.rescale[slot])

    def receive_scores(self, core, slot, half, row):
        core.cross_wait(SCORES_READY, "MTE2")
        core.copy(self.scores[slot], self.gm_scores[row : row + TILE, half : half + HALF])
        core.sync("MTE2_V", 0)

    def receive_out(self, core, slot, half, row):
        core.cross_wait(OUT_READY, "MTE2")
        core.copy(self.block_out[slot], self.gm_out[row + half : row + half + HALF])
        core.sync("MTE2_V", 0)

    def send_p(self, core, slot, half, row):
        core.cast(self.narrow, self.scores[slot])
        core.sync("V_MTE3", 0)
        core.copy(self.gm_p[row : row + TILE, half : half + HALF], self.narrow)
        core.sync("MTE3_V", 0)
        core.cross_set(P_READY, "MTE3")
