"""Edits the LLVM IR of a program, for four things that C++ headers cannot do.

1. Each launch learns which marks its kernel can reach, and so which kinds of core it needs.
2. Integer divisions become calls, so that a division by zero is a warning, and not a trap.
3. A kernel's stores through plain pointers become calls, so that those to GM are instructions of the scalar unit.
   So do its volatile loads of integers, by which it may poll.
4. Each file keeps its own inline functions. The vendor's compiler inlines them, so two kernel files may each have their
   own `Kernel::Process`, of which a linker would keep only one.
"""

import re
from collections.abc import Iterable, Mapping, Sequence

RATIOS = "0_1", "1_0", "1_1", "1_2"  # cube cores and vector cores per block
MARKS = "uses_cube", "uses_vector", "uses_both", *(f"{how}_{each}" for how in ("declared", "keyed") for each in RATIOS)

_NAME = r'@("[^"]+"|[\w.$]+)'
_FUNCTION = re.compile(rf"^define [^@\n]*{_NAME}(.*\n)((?:[^}}\n].*\n|\n)*)}}", re.MULTILINE)
_ALIAS = re.compile(rf"^{_NAME} = [^@\n]*\balias\b[^@\n]*{_NAME}", re.MULTILINE)
_INLINE = re.compile(r'^define (?:linkonce_odr|internal) [^@\n]*@("_Z[^"]+"|_Z[\w.$]+)', re.MULTILINE)
_COMDAT = re.compile(r"^(define linkonce_odr .*) comdat(?:\(\S+\))?", re.MULTILINE)
_REFERENCE = re.compile(_NAME)
_MARK = re.compile(r' section "npusim\.(\w+)"')
_ASKS_FOR_MARKS = re.compile(r"call (?:noundef )?i32 @npusim_reachable_marks\(\)(?: #\d+)?")
_DIVISION = re.compile(r"= ([su](?:div|rem)) (i32|i64) ([^,\n]+), (%[\w.]+|0)(?=,|\n)")
_STORED = "i8", "i16", "i32", "i64", "half", "float", "double"
_STORE = re.compile(rf"store (?:volatile )?({'|'.join(_STORED)}) ([^,\n]+), ptr (%[\w.]+), align \d+")
_LOADED = _STORED[:4]
_VOLATILE_LOAD = re.compile(rf"load volatile ({'|'.join(_LOADED)}), ptr (%[\w.]+), align \d+")
_LOCAL = re.compile(r"(%[\w.]+) = alloca ")
_OURS_OR_STANDARD = re.compile(r'"?_ZZ?N?K?(6npusim|7AscendC|St|9__gnu_cxx)')
_DECLARATIONS = "".join(
    [f"declare {n} @npusim_{op}_{n}({n}, {n})\n" for op in ("sdiv", "srem", "udiv", "urem") for n in ("i32", "i64")]
    + [f"declare void @npusim_store_{each}({each}, ptr)\n" for each in _STORED]
    + [f"declare {each} @npusim_load_{each}(ptr)\n" for each in _LOADED]
)


def marks_of(bits: int) -> set[str]:
    return {mark for bit, mark in enumerate(MARKS) if bits >> bit & 1}


def edited(modules: Sequence[str]) -> list[str]:
    """`modules` are all of one build, since a kernel and its launch may be in different files."""
    modules = [*modules[:1], *(_with_own_functions(module, n) for n, module in enumerate(modules[1:], 1))]
    calls: dict[str, set[str]] = {}
    marks, entries = {}, []
    for module in modules:
        for alias, function in _ALIAS.findall(module):
            calls.setdefault(alias, set()).add(function)
        for name, header, body in _FUNCTION.findall(module):
            calls.setdefault(name, set()).update(_REFERENCE.findall(body))
            if (mark := _MARK.search(header)) and mark[1] in MARKS:
                marks[name] = 1 << MARKS.index(mark[1])
            if "@npusim_reachable_marks" in body:
                entries.append(name)
    in_kernels = _reachable(calls, entries)

    def edit(function: re.Match[str]) -> str:
        name, text = function[1], function[0]
        if "@npusim_reachable_marks" in text:
            bits = sum({marks.get(each, 0) for each in _reachable(calls, [name])})
            text = _ASKS_FOR_MARKS.sub(f"add i32 0, {bits}", text)
        if name in in_kernels and not _OURS_OR_STANDARD.match(name):
            variables = set(_LOCAL.findall(text))
            as_call = r"call void @npusim_store_\1(\1 \2, ptr \3)"
            text = _STORE.sub(lambda store: store[0] if store[3] in variables else store.expand(as_call), text)
            text = _VOLATILE_LOAD.sub(r"call \1 @npusim_load_\1(ptr \2)", text)
        return text

    return [
        _DIVISION.sub(r"= call \2 @npusim_\1_\2(\2 \3, \2 \4)", _MARK.sub("", _FUNCTION.sub(edit, module)))
        + _DECLARATIONS
        for module in modules
    ]


def _with_own_functions(module: str, number: int) -> str:
    renamed = {name: '@"' + name.strip('"') + f'.{number}"' for name in _INLINE.findall(module)}
    return _REFERENCE.sub(lambda found: renamed.get(found[1], found[0]), _COMDAT.sub(r"\1", module))


def _reachable(calls: Mapping[str, set[str]], roots: Iterable[str]) -> set[str]:
    found, waiting = set(roots), list(roots)
    while waiting:
        new = calls.get(waiting.pop(), set()) - found
        found |= new
        waiting += new
    return found
