"""Runs an operator as a graph of tile tasks, as PyPTO does. See docs/mla-prolog.md."""

from .fusion import bundle_cube, bundle_vector, tiles_sharing_a_load
from .scheduler import start
from .tasks import BufferScope, Task, call

__all__ = ["BufferScope", "Task", "bundle_cube", "bundle_vector", "call", "start", "tiles_sharing_a_load"]
