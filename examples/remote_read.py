"""A user's kernel on two ranks: one core of rank 0 reads rank 1's vector through a small UB buffer.

    npusim run examples/remote_read.yaml

This is the schedule of PTO-ISA's TGET benchmark, to whose timings the links' round trip is fitted.
"""

from npusim.lang import Count, Input, Kernel, Output, SymmetricHeap


class RemoteRead(Kernel):
    length_bytes: Count
    buffer_bytes: Count = 4096
    repeats: Count = 1

    def inputs(self, given):
        return {"x": Input((2, self.length_bytes), "int8")}

    def outputs(self, inputs):
        return {"x": Output(inputs["x"].shape, "int8")}

    def reference(self, inputs):
        return {"x": inputs["x"][[1, 1]]}

    def launch(self, launch):
        heap, x = SymmetricHeap(launch, 2, "x"), launch.tensors["x"]
        buffer = launch.buffer("UB", "buffer", (self.buffer_bytes,), "int8")

        def vector(core):
            if core.rank == 0 and core.sub_index == 0:
                for _ in range(self.repeats):
                    heap.get(core, x[0], x[1], buffer, flag_id=0)
                    core.sync("MTE3_MTE2", 0)
                    yield

        launch.start(vector=vector, groups=1)
