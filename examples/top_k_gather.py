"""A top-k on the vector unit, whose indices then choose the rows that are loaded from GM."""

import numpy as np

from npusim.lang import Count, Input, Kernel, Launch, Output, VectorCore, round_up


class TopKGather(Kernel):
    """For each query, the rows of `table` that have its k best scores, best first."""

    queries: Count
    keys: Count
    width: Count
    k: Count

    def inputs(self, given):
        return {"scores": Input((self.queries, self.keys), "fp32"), "table": Input((self.keys, self.width), "fp16")}

    def outputs(self, inputs):
        return {"rows": Output((self.queries, self.k, self.width), "fp16", 0)}

    def reference(self, inputs):
        best = np.argsort(-inputs["scores"], axis=1, kind="stable")[:, : self.k]
        return {"rows": inputs["table"][best].astype(np.float64)}

    def launch(self, launch: Launch):
        length = round_up(self.keys, 32)  # sort32 takes whole runs
        records, work = (launch.buffer("UB", name, (2 * length,), "fp32") for name in ("records", "work"))
        scores = launch.buffer("UB", "scores", (length,), "fp32")
        positions, best = (launch.buffer("UB", name, (length,), "int32") for name in ("positions", "best"))
        rows = launch.buffer("UB", "rows", (self.k, self.width), "fp16")
        launch.require_fit(keys=self.keys, k=self.k, width=self.width)

        def program(core: VectorCore):
            core.create_vec_index(positions)
            for query in range(core.sub_index, self.queries, 2):
                core.duplicate(scores, -np.inf)
                core.sync("V_MTE2", 0)
                loaded, missing = scores[: round_up(self.keys, 8)], -self.keys % 8
                core.data_copy_pad(loaded, launch.tensors["scores"][query], right=missing, value=-np.inf)
                core.sync("MTE2_V", 0)
                with core.chained():
                    core.sort(records, scores, positions, work)
                    core.extract(scores[: self.k], best[: self.k], records[: 2 * self.k])
                core.sync("V_S", 0)  # without this flag, the reads below race with the extract
                for place in range(self.k):
                    core.copy(rows[place], launch.tensors["table"][int(core.read_scalar(best[place]))])
                core.sync("MTE2_MTE3", 0)
                core.copy(launch.tensors["rows"][query], rows)
                core.sync("MTE3_MTE2", 0)

        launch.start(vector=program, groups=1)
