"""The checks give their advice in the words of `npusim.lang`. This puts it into those of Ascend C."""

import re
from dataclasses import replace

from npusim.errors import Finding

_IN_CPP = {
    r'set_flag\("(\w+)", id\)': r"SetFlag<HardEvent::\1>(id)",
    r'wait_flag\("(\w+)", id\)': r"WaitFlag<HardEvent::\1>(id)",
    r'(?:core\.)?barrier\("(\w+)"\)': r"PipeBarrier<PIPE_\1>()",
    r'cross_set\(id, "(\w+)", mode=(\d)\)': r"CrossCoreSetFlag<\2, PIPE_\1>(id)",
    r"\bcross_wait\b": "CrossCoreWaitFlag",
    r"\bcross_set\b": "CrossCoreSetFlag",
    r"\bdata_cache_clean_and_invalid\b": "DataCacheCleanAndInvalid",
    r"\bread_scalar\b": "GetValue",
    r"\bwrite_scalar\b": "SetValue",
    r"view\(dtype=\.\.\.\)": "ReinterpretCast",
    r": see flags_free": "",
    r"make it an output of the same name": "give its argument the same name as `input` and as `output`",
}
_AUTO_SYNC = ". If your build leaves this to the compiler (--cce-auto-sync), set kernel.auto_sync=true"


def in_cpp(finding: Finding) -> Finding:
    def worded(text: str) -> str:
        for python, cpp in _IN_CPP.items():
            text = re.sub(python, cpp, text)
        return text

    locations = tuple(replace(at, note=at.note and worded(at.note)) for at in finding.locations)
    scalar_race = finding.kind == "race" and any(at.pipe == "S" and str(at.buffer).startswith("UB") for at in locations)
    inserted = scalar_race or (finding.kind == "barrier" and all(at.pipe == "V" for at in locations))
    return replace(finding, message=worded(finding.message) + _AUTO_SYNC * inserted, locations=locations)
