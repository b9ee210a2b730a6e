"""What the tests of Ascend C share."""

from pathlib import Path

import pytest
from support import ROOT

from npusim.ascendc.compiler import find_clang
from npusim.errors import ConfigError

EXAMPLES, SOURCES = ROOT / "examples" / "ascendc", ROOT / "tests" / "ascendc"
TIMING = {"numerics": False, "hazards": False, "trace": False}


def has_clang():
    try:
        return bool(find_clang())
    except ConfigError:
        return False


needs_clang = pytest.mark.skipif(not has_clang(), reason="Ascend C needs clang 15 or later")


def text_at(place):
    return Path(place.file).read_text().splitlines()[place.line - 1]
