from add import TILE, Add

from npusim.lang import Index, Launch, Ring, VectorCore, stage


class DoubleBuffered(Add):
    """The same sum, with the loads, the add and the store of different tiles running at once."""

    def launch(self, launch: Launch):
        x, y, z = (launch.tensors[name] for name in "xyz")
        pairs = Ring(launch.buffer("UB", "pairs", (2, 2, TILE), "fp32"), "MTE2", "V")
        sums = Ring(launch.buffer("UB", "sums", (2, TILE), "fp32"), "V", "MTE3")

        @stage("add", numbered_by="i")
        def add_tile(core: VectorCore, slot: int, half: Index, i: Index):
            with pairs.filling(core, slot) as pair:
                core.copy(pair[0], x[half, i])
                core.copy(pair[1], y[half, i])
            with pairs.draining(core, slot) as pair, sums.filling(core, slot) as total:
                core.add(total, pair[0], pair[1])
            with sums.draining(core, slot) as total:
                core.copy(z[half, i], total)

        def program(core: VectorCore):
            with core.flags_free(V_MTE2=(0, 1), MTE3_V=(0, 1)):
                for i in range(self.tiles):
                    add_tile(core, i % 2, core.sub_index, i)
                    yield

        launch.start(vector=program, groups=1)
