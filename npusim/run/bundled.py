"""Lists the configs and chips that ship with the package, and resolves the paths that users write."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# In a wheel this folder is inside the package. In a checkout it is beside the package.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
EXAMPLES = CONFIGS.parent / "examples"


def configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(CONFIGS.glob("*.yaml"))}


def chips() -> dict[str, Path]:
    return {path.stem: path for path in sorted(CONFIGS.glob("hardware/*.yaml"))}


def templates() -> dict[str, Path]:
    """Configs that come with a source file of the same name, as a starting point for a user's kernel."""
    return {path.stem: path for path in sorted(CONFIGS.glob("templates/*.yaml"))}


def headlines(files: dict[str, Path]) -> dict[str, str]:
    """The first line of each bundled file, which is a comment that says what the file is."""
    return {name: path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ") for name, path in files.items()}


def expanded(path: "str | os.PathLike[str]") -> Path:
    """Expands ~ to the home folder. Unlike Path.expanduser, it leaves an unknown user's name as it is."""
    return Path(os.path.expanduser(path))


def absolute(path: "str | os.PathLike[str]", folder: Path | None = None) -> str:
    """Resolves a user's path from `folder`, or else from the current folder. Windows backslashes work too."""
    text = os.path.expanduser(path)
    as_written = os.path.join(folder or "", text)
    return os.path.abspath(as_written if os.path.exists(as_written) else as_written.replace("\\", "/"))
