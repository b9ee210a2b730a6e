"""The mla_prolog kernel. It selects the implementation of the config's style, and delegates to it."""

from collections.abc import Mapping, Sequence
from typing import Any

from npusim.lang import Array, Chip, Launch

from .fused.style import Fused
from .problem import Problem
from .pypto.style import Pypto
from .reference import prolog


class MlaProlog(Problem):
    """Turns hidden states into absorbed queries, and writes each token's row of the latent and RoPE caches."""

    @property
    def _style(self) -> Fused | Pypto:
        return Fused(self) if self.fused else Pypto(self)

    def launch(self, launch: Launch) -> None:
        self._style.launch(launch)

    def schedule_space(self, chip: Chip) -> Mapping[str, Sequence[Any]]:
        return self._style.schedule_space()

    def reference(self, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        return prolog(self, inputs)

    def instruction_estimate(self) -> int:
        return self._style.instruction_estimate()

    def validation(self, chip: Chip) -> str:
        return "; ".join([super().validation(chip), *self._style.caveats(chip)])
