"""The configs and chips that ship with the package, and where a user's paths lead."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# A wheel has the folder inside the package; a checkout has it beside.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
EXAMPLES = CONFIGS.parent / "examples"


def configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(CONFIGS.glob("*.yaml"))}


def chips() -> dict[str, Path]:
    return {path.stem: path for path in sorted(CONFIGS.glob("hardware/*.yaml"))}


def templates() -> dict[str, Path]:
    """Configs that come with a Python file of the same name, for a user to make their own."""
    return {path.stem: path for path in sorted(CONFIGS.glob("templates/*.yaml"))}


def headline(path: Path) -> str:
    """A bundled file's first line is a comment that says what it is."""
    return path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")


def expanded(path: "str | os.PathLike[str]") -> Path:
    """With ~ filled in. Unlike Path.expanduser, it leaves an unknown user's name as it is."""
    return Path(os.path.expanduser(path))


def absolute(path: "str | os.PathLike[str]", folder: Path | None = None) -> str:
    """A user's path, taken from `folder` or the current one. Backslashes from Windows work too."""
    text = os.path.expanduser(path)
    as_written = os.path.join(folder or "", text)
    return os.path.abspath(as_written if os.path.exists(as_written) else as_written.replace("\\", "/"))
