"""Writing the file that an option names."""

import io
import os
from pathlib import Path
from typing import TYPE_CHECKING

from npusim.errors import ConfigError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def require_writable(out: Path) -> None:
    """For a command that works a long time before it writes."""
    folder = next(parent for parent in out.absolute().parents if os.path.exists(parent))
    if os.path.isdir(out) or not folder.is_dir() or not os.access(out if os.path.exists(out) else folder, os.W_OK):
        raise ConfigError("cannot be written: it must be a file in a folder that you may write to", place=str(out))


def write_file(out: Path, content: bytes) -> None:
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_bytes(content)
    except OSError as error:
        raise ConfigError(f"cannot be written: {error.strerror}", place=str(out)) from None


def picture_format(out: Path) -> str:
    if (suffix := out.suffix.lower().lstrip(".")) not in ("png", "svg", "pdf"):
        raise ConfigError("must end in .png, .svg or .pdf", value=str(out), place="--out")
    return suffix


def write_picture(figure: "Figure", out: Path) -> None:
    picture = io.BytesIO()  # so that a failed drawing leaves no half file
    figure.savefig(picture, format=picture_format(out))
    write_file(out, picture.getvalue())
