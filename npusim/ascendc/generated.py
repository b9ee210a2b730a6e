"""The C++ that the vendor's build would generate: the `main` for an entry, tiling structs, and launch headers."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from npusim.ascendc.arguments import CPP_TYPES, TensorArgument, TilingArgument, WorkspaceArgument
from npusim.ascendc.build import Sources, preprocessed
from npusim.ascendc.keys import HEADER_SUFFIXES, Keys, as_text
from npusim.errors import ConfigError, Key, dotted

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_TILING_DEFINITION = re.compile(r"BEGIN_TILING_DATA_DEF\s*\(.*?END_TILING_DATA_DEF", re.DOTALL)
_CONSTANT = re.compile(r"\bconst(?:expr)?\s+[\w: ]+?\s(\w+)\s*=[^;]+;")
_KERNEL = re.compile(r'(extern\s+"C"\s+)?__global__[^;{}]*?\bvoid\s+(\w+)\s*\(([^()]*)\)\s*\{')


def _code_of(path: str) -> str:
    return _COMMENT.sub(" ", Path(path).read_bytes().decode(errors="replace"))


def sources_of(keys: Keys) -> tuple[Sources, list[str]]:
    """What to compile, and warnings about what had to be assumed."""
    files = [each for each in keys.sources if not each.endswith(HEADER_SUFFIXES)]
    tilings = [(place, each) for place, each in enumerate(keys.arguments) if isinstance(each, TilingArgument)]
    start = "".join(_host_definitions(place, each) for place, each in tilings if each.defined_in)
    start += "".join(f'#include "{each}"\n' for each in keys.sources if each not in files)
    units = [f'{start}#include "{file}"\n' for file in files]
    codes = [_code_of(file) for file in files]
    sources = Sources(units, keys.include, _defines(keys), _launch_headers(codes), keys.cores in ("cube", "mixed"))
    if not keys.entry:
        return sources, []
    name = keys.entry.partition("<")[0].rpartition("::")[2]
    defining = [n for n, code in enumerate(codes) if re.search(rf"\b{name}\s*\([^;{{}}]*\)\s*\{{", code)]
    unit, warnings = (defining or [0])[0], []
    unsure = [each for _, each in tilings if not each.defined_in and not _defines_struct(codes[unit], each.tiling)]
    text = preprocessed(replace(sources, units=[units[unit]]))[0].decode("latin-1") if unsure else ""
    for each in unsure:
        if not _defines_struct(text, each.tiling) and each.fields is not None and "::" not in each.tiling:
            units[unit] = f"struct {each.tiling} {{ {_members(each.fields)} }};\n{units[unit]}"
            warnings.append(
                f"the sources do not define {each.tiling}, so it is made from `fields`, with uint32_t for each whole "
                "number that fits. For its real types, name its host header with `defined_in`"
            )
    units[unit] += "\n".join(_main(keys))
    return sources, warnings


def _defines(keys: Keys) -> dict[str, str]:
    defines = {} if keys.tiling_key is None else {"TILING_KEY_VAR": f"{keys.tiling_key}UL"}
    for each in keys.arguments:
        if isinstance(each, TensorArgument):
            name = each.name.upper()
            defines[f"DTYPE_{name}"], defines[f"ORIG_DTYPE_{name}"] = CPP_TYPES[each.dtype]
        elif isinstance(each, TilingArgument):
            defines["NPUSIM_TILING"] = each.tiling
    return defines | {name: as_text(value) for name, value in keys.defines.items()}


def _host_definitions(place: int, tiling: TilingArgument) -> str:
    """The files' tiling structs alone, since the rest of them needs the vendor's host framework."""
    assert tiling.defined_in
    code = "\n".join(map(_code_of, [tiling.defined_in] if isinstance(tiling.defined_in, str) else tiling.defined_in))
    if not (definitions := "\n".join(_TILING_DEFINITION.findall(code))):
        key = "arguments", place, "defined_in"
        problem = "has no BEGIN_TILING_DATA_DEF; list a header that has a plain struct under `sources`"
        raise ConfigError(problem, key=key, value=tiling.defined_in)
    words = set(re.findall(r"\w+", definitions))  # the constants among them are lengths of arrays
    constants = "\n".join({found[1]: found[0] for found in _CONSTANT.finditer(code) if found[1] in words}.values())
    space = f"host_of_argument_{place}"  # since the kernel may have constants of the same names
    names = "".join(f"using {space}::{name};\n" for name in re.findall(r"BEGIN_\w+\s*\(\s*(\w+)", definitions))
    return f'#include "register/tilingdata_base.h"\nnamespace {space} {{\n{constants}\n{definitions}\n}}\n{names}'


def _defines_struct(code: str, name: str) -> bool:
    name = name.rpartition("::")[2]
    return name in code and bool(
        re.search(rf"\b(struct|class|using)\b[^;{{}}<>,]*\b{name}\s*[{{:=]|[}}\w]\s*{name}\s*;", code)
    )


def _members(fields: Mapping[str, Any]) -> str:
    def declared(name: str, value: Any) -> str:
        if isinstance(value, Mapping):
            return f"struct {{ {_members(value)} }} {name}"
        if isinstance(value, list):
            widest = max(
                value, key=lambda each: (isinstance(each, float), declared("", each).startswith("int")), default=0
            )
            return declared(f"{name}[{len(value)}]", widest)
        return f"{'float' if isinstance(value, float) else 'uint32_t' if 0 <= value < 2**32 else 'int64_t'} {name}"

    return " ".join(f"{declared(name, value)};" for name, value in fields.items())


def numbers_of(keys: Keys) -> Iterator[tuple[Key, str]]:
    """The numbers in `arguments`, with their keys. The generated `main` gets them on its command line."""
    for place, each in enumerate(keys.arguments):
        if isinstance(each, TilingArgument):
            yield from ((("arguments", place, "fields", *path), as_text(value)) for path, value in each.values())
        elif not isinstance(each, TensorArgument | WorkspaceArgument):
            yield ("arguments", place), as_text(each or 0)


def _main(keys: Keys) -> Iterator[str]:
    """Sizes and numbers are not part of it, so that a sweep over them needs one build."""
    numbers = {key: f'npusim::Number{{"{dotted(key)}", words[{n}]}}' for n, (key, _) in enumerate(numbers_of(keys), 2)}
    yield '#include "npusim/entry.h"'
    yield '#line 1 "<config>"'
    yield 'extern "C" int npusim_main(int, char** words) {'
    passed: list[str] = []
    first_places: dict[str, int] = {}
    for place, each in enumerate(keys.arguments):
        if isinstance(each, TilingArgument):
            room = f"npusim::argumentTensor({place}, sizeof({each.tiling}))"
            yield f"auto* tiling{place} = static_cast<{each.tiling}*>({room});"
            for path, _ in each.values():
                field = f"(*tiling{place})"
                for part in path:
                    field = f"npusim::element<{part}>({field})" if isinstance(part, int) else f"{field}.{part}"
                yield f"{field} = npusim::as<decltype({field})>({numbers['arguments', place, 'fields', *path]});"
            passed.append(f'npusim::Tensor{{"arguments[{place}]", tiling{place}}}')
        elif ("arguments", place) in numbers:
            passed.append(numbers["arguments", place])
        elif isinstance(each, TensorArgument) and (first := first_places.setdefault(each.name, place)) != place:
            passed.append(passed[first])
        else:
            yield f"void* tensor{place} = npusim::argumentTensor({place});"
            passed.append(f'npusim::Tensor{{"arguments[{place}]", tensor{place}}}')
    yield "npusim::copyConstantsToGm();"
    yield f"{keys.entry}<<<atoi(words[1]), nullptr, nullptr>>>({', '.join(passed)});"
    yield "return 0;"
    yield "}\n"


def _launch_headers(codes: list[str]) -> dict[str, str]:
    """aclrtlaunch_NAME.h for each kernel, as host code includes it for ACLRT_LAUNCH_KERNEL(NAME)."""
    headers = {}
    for linkage, name, parameters in (kernel for code in codes for kernel in _KERNEL.findall(code)):
        headers[f"aclrtlaunch_{name}.h"] = (
            '#pragma once\n#include "npusim/entry.h"\n'
            "#define ACLRT_LAUNCH_KERNEL(name) aclrtlaunch_##name\n"
            f"{linkage}void {name}({parameters});\n"
            "template <class... Arguments>\n"
            f"uint32_t aclrtlaunch_{name}(uint32_t blocks, void* stream, Arguments... given) {{\n"
            f"    {name}<<<blocks, nullptr, stream>>>(npusim::fromHost(given)...);\n"
            "    return 0;\n}\n"
        )
    return headers
