"""Gives a figure the fonts that a user's text needs. matplotlib's default font has no Chinese characters."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

_BOX = "\u25a1"
_PREFERRED_WORDS = ("sans", "hei", "sc")  # in the file names of sans-serif fonts, and of those for Simplified Chinese

_log = logging.getLogger(__name__)
_log.addHandler(logging.NullHandler())  # the library prints nothing; the command line adds its own handler


def with_fonts(figure: Figure) -> Figure:
    """Adds installed fonts for the characters that the default font lacks. One that no font has becomes a box."""
    texts = figure.findobj(Text)
    default = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    missing = {each for text in texts for each in text.get_text() if not default.get_char_index(ord(each))} - {"\n"}
    if not missing:
        return figure
    affected = [text for text in texts if missing.intersection(text.get_text())]
    for font in _installed_fonts():
        if found := {each for each in missing if font.get_char_index(ord(each))}:
            family = _register(font)
            for text in affected:
                text.set_fontfamily([*text.get_fontfamily(), family])
            if not (missing := missing - found):
                return figure
    _draw_as_boxes(figure, affected, missing)
    return figure


def _installed_fonts() -> Iterator[FT2Font]:
    """Searches the system, because matplotlib's own list lacks the fonts that were installed after its first use."""

    def rank(path: str) -> tuple[bool, int, str]:
        return "bold" in path.lower(), -sum(word in path.lower() for word in _PREFERRED_WORDS), path

    for path in sorted(font_manager.findSystemFonts(), key=rank):
        with suppress(OSError, RuntimeError):  # the file is damaged, or holds bitmaps only
            # The Last Resort font has a placeholder for every character.
            if (font := FT2Font(path)).scalable and "lastresort" not in font.family_name.lower().replace(" ", ""):
                yield font


def _register(font: FT2Font) -> str:
    """Returns a family name for exactly this file, in both weights, because matplotlib warns of a missing weight."""
    entry, known = font_manager.ttfFontProperty(font), font_manager.fontManager.ttflist
    family = f"{entry.name} for npusim"
    if all(each.name != family for each in known):
        known += [replace(entry, name=family, weight=weight) for weight in (400, 700)]
    return family


def _draw_as_boxes(figure: Figure, texts: list[Text], characters: set[str]) -> None:
    boxes = dict.fromkeys(map(ord, characters), _BOX)
    # An axis writes its tick labels again when it is drawn, so it needs the new text too.
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        labels = [label.get_text() for label in axis.get_majorticklabels()]
        if characters.intersection("".join(labels)):
            axis.set_ticklabels([label.translate(boxes) for label in labels])
    for text in texts:
        text.set_text(text.get_text().translate(boxes))
    _log.warning(
        "No installed font has the characters %s, so the picture shows boxes in their place. "
        "For Chinese, install a font such as Noto Sans CJK.",
        "".join(sorted(characters)[:20]),
    )
