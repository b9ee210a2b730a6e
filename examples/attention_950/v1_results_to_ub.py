"""v1: the fixpipe writes the scores and each block's output straight to the UB of both vector cores."""

from v0_through_gm import OUT_READY, SCORES_READY, ThroughGm


class ResultsToUb(ThroughGm):
    def allocate_handoff(self, launch):
        self.gm_p = launch.workspace("p", self.q.shape, "bf16")

    def send_scores(self, core, slot, row):
        core.fixpipe_split(self.scores[slot], self.l0c[0], by="columns")

    def send_out(self, core, slot, row):
        core.fixpipe_split(self.block_out[slot], self.l0c[0], by="rows")

    def receive_scores(self, core, slot, half, row):
        core.cross_wait(SCORES_READY + slot, "V")

    def receive_out(self, core, slot, half, row):
        core.cross_wait(OUT_READY + slot, "V")
