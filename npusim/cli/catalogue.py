"""`list`, `init` and `schema`: what ships with npusim, and what a config may say."""

import json
from pathlib import Path
from typing import Annotated

import typer

from npusim.kernels import BUILT_IN
from npusim.kernels.models import bundled_models
from npusim.report.text import printable
from npusim.run import bundled
from npusim.run.chips import preset_named
from npusim.run.kernel_types import kernel_class
from npusim.run.schema import config_schema, kernel_schema


def list_bundled() -> None:
    """List the bundled configs, chips, models and kernels."""
    sections = {
        "Configs (npusim run NAME)": {name: bundled.headline(path) for name, path in bundled.configs().items()},
        "Chips (hardware: NAME)": {name: bundled.headline(path) for name, path in bundled.chips().items()},
        "Models (model: NAME)": {
            name: json.loads(path.read_bytes())["_headline"] for name, path in bundled_models().items()
        },
        "Kernels (npusim schema NAME)": {
            name: (kernel_class(name)[1].__doc__ or "").partition("\n")[0].rstrip(".") for name in BUILT_IN
        },
        "Your own kernel (npusim init NAME)": {
            name: bundled.headline(path) for name, path in bundled.templates().items()
        },
    }
    width = max(len(name) for entries in sections.values() for name in entries)
    blocks = (
        "\n".join([heading, *(f"  {name:<{width}}  {text}" for name, text in entries.items())])
        for heading, entries in sections.items()
    )
    print("\n\n".join(blocks))


def init(
    name: Annotated[str, typer.Argument(help="A config, a chip or a kernel from `npusim list`, or my_kernel.")],
    out: Annotated[Path | None, typer.Option("--out", "-o", metavar="FILE", help="By default NAME.yaml.")] = None,
    source: Annotated[bool, typer.Option("--source", help="Copy the Python of the config's kernel too.")] = False,
) -> None:
    """Write a commented copy of a bundled config, chip or kernel, to edit."""
    from npusim.run.starters import starter, write_new

    name = preset_named(name) or name.removesuffix(".yaml").removesuffix(".py")
    out = out if out and out.name else Path(f"{name}.yaml")
    files = starter(name, out, source)
    write_new(files)
    written = dict.fromkeys(str(out.parent / file.relative_to(out.parent).parts[0]) for file in files)
    use = f"Use it with: hardware: {out}" if name in bundled.chips() else f"Run it with: npusim run {out}"
    print(printable(f"Wrote {' and '.join(written)}. {use}"))


def schema(
    kernel: Annotated[str | None, typer.Argument(help="Only this kernel's keys: a name, or file.py:Class.")] = None,
) -> None:
    """Print the JSON Schema of a config, with the defaults."""
    print(json.dumps(kernel_schema(kernel) if kernel else config_schema(), indent=2))
