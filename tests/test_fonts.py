"""Labels with characters that matplotlib's default font lacks."""

import io

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from support import command

from npusim.explore.sweep_plot import plot
from npusim.explore.sweep_rows import Row
from npusim.explore.workers import Outcome

pytestmark = pytest.mark.filterwarnings("error:Glyph")


def font_with(characters, path):
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((500, 900))
    pen.lineTo((1000, 0))
    pen.closePath()
    glyphs = dict.fromkeys([".notdef", "triangle"], pen.glyph())
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap(dict.fromkeys(map(ord, characters), "triangle"))
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    builder.setupHorizontalHeader(ascent=900, descent=-100)
    builder.setupNameTable({"familyName": "Triangles", "styleName": "Regular", "psName": "Triangles"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    return str(path)


def test_an_installed_font_is_used_and_other_characters_become_boxes(tmp_path, monkeypatch, caplog):
    (tmp_path / "damaged.ttf").write_text("not a font")
    fonts = [str(tmp_path / "damaged.ttf"), font_with("昇腾", tmp_path / "triangles.ttf")]
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: fonts)
    monkeypatch.setattr(font_manager.fontManager, "ttflist", list(font_manager.fontManager.ttflist))
    figure = plot([Row({"label": label}, Outcome("ok", "", {"time_us": 1})) for label in ("昇腾", "芯 2")], "昇腾")
    figure.savefig(io.BytesIO())
    first, second = figure.axes[0].get_xticklabels()
    assert (first.get_text(), first.get_fontfamily()[-1], second.get_text()) == ("昇腾", "Triangles for npusim", "□ 2")
    assert [message[:39] for message in caplog.messages] == ["No installed font has the characters 芯,"]


def test_with_no_such_font_a_command_gives_one_note(tmp_path, monkeypatch):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    done = command("run", "add", "--set", "kernel.length=4096", "--set", "hardware.name=昇腾", "--out", tmp_path)
    assert done.status == 0
    assert done.err.count("\n") == 1 and "No installed font has the characters 昇腾" in done.err
