"""The kernel of a config whose `type` is ascendc."""

from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from pathlib import Path

import numpy as np

from npusim.ascendc.arguments import TensorArgument, TilingArgument
from npusim.ascendc.build import Build, build, texts_of
from npusim.ascendc.generated import sources_of
from npusim.ascendc.keys import Keys
from npusim.isa.dtypes import Array
from npusim.lang import Input, Output
from npusim.lang.tensors import Shape


class AscendC(Keys):
    """Your own Ascend C source, compiled with clang."""

    def _tensors(self) -> Iterator[TensorArgument]:
        return (each for each in self.arguments if isinstance(each, TensorArgument))

    def inputs(self, given: Mapping[str, Shape]) -> Mapping[str, Input]:
        zeros = {each.name: Input(tuple(each.shape), each.dtype, _zeros) for each in self._tensors() if each.partial}
        return zeros | {
            each.input: Input(tuple(each.shape), each.dtype, _unsigned if each.dtype.startswith("u") else None)
            for each in self._tensors()
            if each.input
        }

    def outputs(self, inputs: Mapping[str, Input]) -> Mapping[str, Output]:
        return {
            each.output: Output(tuple(each.shape), each.dtype, each.tolerance)
            for each in self._tensors()
            if each.output
        }

    def warnings(self) -> Sequence[str]:
        return sources_of(self)[1]

    def built(self) -> Build:
        return build(sources_of(self)[0])

    def digest(self) -> bytes:
        """It changes with any file that the run depends on, headers included."""
        texts = [text for each in texts_of(sources_of(self)[0]).values() for text in each]
        files = (each.file for each in self.arguments if isinstance(each, TilingArgument))
        return sha256(b"".join([*texts, *(Path(file).read_bytes() for file in files if file)])).digest()


def _zeros(rng: "np.random.Generator", shape: Shape) -> Array:
    return np.zeros(shape, np.uint8)


def _unsigned(rng: "np.random.Generator", shape: Shape) -> Array:
    return rng.integers(0, 128, shape, np.uint8)
