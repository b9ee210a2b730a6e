"""The keys of a config's `kernel` block, for Ascend C sources."""

import os
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from npusim.ascendc.arguments import Argument, Name, TensorArgument, TilingArgument
from npusim.errors import ConfigError, Key
from npusim.fields import Number
from npusim.lang import Kernel

HEADER_SUFFIXES = ".h", ".hpp"
MAX_BLOCKS = 65535

_Word = StrictBool | int | float | str
_Paths = BeforeValidator(
    lambda value: [
        os.fspath(each) if isinstance(each, os.PathLike) else each
        for each in (value if isinstance(value, list | tuple) else [value])
    ]
)


def as_text(word: _Word | None) -> str:
    """As the compiler or `main` gets it."""
    return str(int(word)) if isinstance(word, bool) else "" if word is None else str(word)


class Keys(Kernel):
    sources: Annotated[list[str], _Paths] = Field(
        min_length=1, description="Files to compile. A header among them is included before each of the others"
    )
    include: Annotated[list[str], _Paths] = Field([], description="Folders to search for headers")
    defines: dict[Name, _Word | None] = Field({}, description="Macros, as with -D")
    argv: list[_Word] = Field([], description="The arguments of the sources' own main")
    cores: Literal["auto", "vector", "cube", "mixed"] = Field("auto", description="auto: as each kernel shows")
    auto_sync: bool = Field(False, description="Assume the barriers and scalar flags of --cce-auto-sync=on")
    entry: str | None = Field(None, pattern=r"^[A-Za-z_][\w:]*(<[^;{}\n]*>)?$", description="A kernel, without a main")
    blocks: Annotated[int, Field(ge=1, le=MAX_BLOCKS), Number] | None = Field(None, description="Of the entry's launch")
    arguments: list[Argument] = Field([], description="Of the entry, in order")
    tiling_key: Annotated[int, Field(ge=0, lt=2**64), Number] | None = Field(None, description="For TILING_KEY_IS")

    @model_validator(mode="after")
    def _one_way_to_launch(self) -> Self:
        if self.entry and self.argv:
            raise ConfigError("is for the sources' own main; an `entry` takes `arguments`", key=("argv",))
        if self.entry and not self.blocks:
            raise ConfigError("is required with `entry`", key=("blocks",))
        if not self.entry and (self.blocks or self.arguments):
            raise ConfigError("is required with `blocks` or `arguments`: it names the kernel", key=("entry",))
        if any("\0" in as_text(word) for word in (*self.argv, *self.defines.values())):
            raise ConfigError("`argv` and `defines` cannot hold a NUL character")
        seen: dict[str, TensorArgument] = {}
        for place, each in enumerate(self.arguments):
            if isinstance(each, TensorArgument):
                first = seen.setdefault(each.name, each)
                if (first.shape, first.dtype) != (each.shape, each.dtype):
                    problem = f"{each.name} has another shape or type in an earlier argument"
                    raise ConfigError(problem, key=("arguments", place))
        return self

    @model_validator(mode="after")
    def _files_exist(self) -> Self:
        """It makes their paths absolute, so that the resolved config runs from any folder."""
        for key, is_there in (("sources", os.path.isfile), ("include", os.path.isdir)):
            self.__dict__[key] = [_found(each, (key, n), is_there) for n, each in enumerate(getattr(self, key))]
        for place, each in enumerate(self.arguments):
            for key in ("file", "defined_in") if isinstance(each, TilingArgument) else ():
                find = partial(_found, key=("arguments", place, key), is_there=os.path.isfile)
                if paths := getattr(each, key):
                    each.__dict__[key] = find(paths) if isinstance(paths, str) else list(map(find, paths))
        if all(each.endswith(HEADER_SUFFIXES) for each in self.sources):
            raise ConfigError("needs a file that is not a header", key=("sources",), value=self.sources)
        return self


def _found(path: str, key: Key, is_there: Any) -> str:
    absolute = os.path.abspath(os.path.expanduser(path))
    if not is_there(absolute):
        raise ConfigError(f"there is no such {'folder' if key[0] == 'include' else 'file'}", key=key, value=path)
    if key[0] == "sources" and any(character in absolute for character in '"\n'):
        raise ConfigError("C++ cannot include a path that has a quotation mark or a line break", key=key, value=path)
    return absolute
