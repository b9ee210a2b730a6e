"""`list`, `init` and `schema`: what ships with npusim, and what a config may say."""

import json
from pathlib import Path
from typing import Annotated

import typer

from npusim.errors import ConfigError, choices
from npusim.kernels import BUILT_IN
from npusim.report.text import printable
from npusim.run import bundled
from npusim.run.chips import preset_named
from npusim.run.kernel_types import kernel_class
from npusim.run.schema import config_schema, kernel_schema


def list_bundled() -> None:
    """List the bundled configs, chips and kernels."""
    sections = {
        "Configs (npusim run NAME)": {name: bundled.headline(path) for name, path in bundled.configs().items()},
        "Chips (hardware: NAME)": {name: bundled.headline(path) for name, path in bundled.chips().items()},
        "Kernels (npusim schema NAME)": {
            name: (kernel_class(name)[1].__doc__ or "").partition("\n")[0].rstrip(".") for name in BUILT_IN
        },
    }
    width = max(len(name) for entries in sections.values() for name in entries)
    blocks = (
        "\n".join([heading, *(f"  {name:<{width}}  {text}" for name, text in entries.items())])
        for heading, entries in sections.items()
    )
    print("\n\n".join(blocks))


def init(
    name: Annotated[str, typer.Argument(help="A config or a chip from `npusim list`.")],
    out: Annotated[Path | None, typer.Option("--out", "-o", metavar="FILE", help="By default NAME.yaml.")] = None,
) -> None:
    """Write a commented copy of a bundled config or chip, to edit."""
    known = bundled.configs() | bundled.chips()
    name = preset_named(name) or name.removesuffix(".yaml")
    if name not in known:
        raise ConfigError(f"nothing bundled has this name; {choices(name, known)}", value=name)
    out = out or Path(f"{name}.yaml")
    try:
        with out.open("xb") as file:
            file.write(known[name].read_bytes())
    except OSError as error:
        raise ConfigError(f"cannot be written: {error.strerror}; -o names another file", place=str(out)) from None
    use = f"Run it with: npusim run {out}" if name in bundled.configs() else f"Use it with: hardware: {out}"
    print(printable(f"Wrote {out}. {use}"))


def schema(
    kernel: Annotated[str | None, typer.Argument(help="Only this kernel's keys: a name, or file.py:Class.")] = None,
) -> None:
    """Print the JSON Schema of a config, with the defaults."""
    print(json.dumps(kernel_schema(kernel) if kernel else config_schema(), indent=2))
