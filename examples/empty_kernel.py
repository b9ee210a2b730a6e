"""A kernel that does nothing, so its time is that of the launch.

npusim run examples/empty_kernel.yaml --set kernel.groups=1
"""

from typing import Literal

from npusim.lang import Count, Kernel


class Empty(Kernel):
    kind: Literal["vector", "cube", "mixed"] = "vector"
    groups: Count

    def inputs(self, given):
        return {}

    def outputs(self, inputs):
        return {}

    def launch(self, launch):
        kinds = ("cube", "vector") if self.kind == "mixed" else (self.kind,)
        launch.start(**dict.fromkeys(kinds, lambda core: None), groups=self.groups)
