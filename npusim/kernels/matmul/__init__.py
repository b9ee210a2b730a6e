"""C = A B on the cube cores, on the schedules of CATLASS and of the Ascend C guides. See docs/matmul.md."""

from .kernel import Matmul

__all__ = ["Matmul"]
