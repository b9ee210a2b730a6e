"""The commands `list`, `init` and `schema`: what ships with npusim, and which keys a config may have."""

import json
from pathlib import Path
from textwrap import indent
from typing import Annotated

import typer

from npusim.files import write_files
from npusim.kernels import TYPES
from npusim.kernels.models import bundled_models
from npusim.report.text import columns, printable
from npusim.run import bundled
from npusim.run.chips import preset_named
from npusim.run.kernel_types import kernel_class
from npusim.run.schema import config_schema, kernel_schema


def list_bundled() -> None:
    """List the bundled configs, chips, models and kernels."""
    models = {name: json.loads(path.read_bytes())["_headline"] for name, path in bundled_models().items()}
    kernels = {name: (kernel_class(name)[1].__doc__ or "").partition("\n")[0].rstrip(".") for name in TYPES}
    sections = {
        "Configs (npusim run NAME)": bundled.headlines(bundled.configs()),
        "Chips (hardware: NAME)": bundled.headlines(bundled.chips()),
        "Models (model: NAME)": models,
        "Kernels (npusim schema NAME)": kernels,
        "Your own kernel (npusim init NAME)": bundled.headlines(bundled.templates()),
    }
    blocks = (f"{heading}\n{indent(columns('<<', *entries.items()), '  ')}" for heading, entries in sections.items())
    print("\n\n".join(blocks))


def init(
    name: Annotated[
        str, typer.Argument(help="A config, a chip or a kernel from `npusim list`, my_kernel or my_ascendc.")
    ],
    out: Annotated[Path | None, typer.Option("--out", "-o", metavar="FILE", help="By default NAME.yaml.")] = None,
    source: Annotated[bool, typer.Option("--source", help="Copy the Python of the config's kernel too.")] = False,
) -> None:
    """Write a commented copy of a bundled config, chip or kernel, to edit."""
    from npusim.run.starters import starter

    name = preset_named(name) or name.removesuffix(".yaml").removesuffix(".py").removesuffix(".cpp")
    out = out if out and out.name else Path(f"{name}.yaml")
    files = starter(name, out, source)
    write_files(out.parent, files, place=str(out))
    written = dict.fromkeys(str(out.parent / Path(file).parts[0]) for file in files)
    use = f"Use it with: hardware: {out}" if name in bundled.chips() else f"Run it with: npusim run {out}"
    print(printable(f"Wrote {' and '.join(written)}. {use}"))


def schema(
    kernel: Annotated[str | None, typer.Argument(help="Only this kernel's keys: a name, or file.py:Class.")] = None,
) -> None:
    """Print the JSON Schema of a config, with the defaults."""
    print(json.dumps(kernel_schema(kernel) if kernel else config_schema(), indent=2))
