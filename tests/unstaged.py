"""Turns stage memoisation off, for a test and a benchmark."""

import sys
from contextlib import ExitStack, contextmanager
from inspect import isfunction
from unittest import mock

from npusim.lang import stages


@contextmanager
def without_stages():
    """Puts each stage of the built-in kernels back to the function that it wraps."""
    modules = [module for name, module in sys.modules.items() if name.startswith("npusim.kernels.")]
    classes = {each for module in modules for each in vars(module).values() if isinstance(each, type)}
    staged = [
        (each, name, method)
        for each in classes
        for name, method in vars(each).items()
        if isfunction(method) and method.__code__.co_filename == stages.__file__
    ]
    assert staged
    with ExitStack() as stack:
        for each, name, method in staged:
            stack.enter_context(mock.patch.object(each, name, method.__wrapped__))
        yield
