"""A number with thousands separators is read as it was meant, or refused, wherever it is typed."""

from pathlib import Path

import pytest

from npusim import ConfigError
from npusim.explore import overrides
from npusim.explore.measurements import read_measurements
from npusim.run.config import load_config

CONFIG = "hardware: 910b2\nkernel:\n  type: flash_attention\n  heads: 2\n  q_len: 1\n  kv_len: "


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return Path(name)


def points(name, text):
    return [point.written for point in overrides.combined([], written(name, text))]


READERS = {
    "config": lambda items: load_config(written("a.yaml", f"{CONFIG}[{items}]"))[0].kernel.kv_len,
    "set": lambda items: load_config(written("a.yaml", CONFIG + "1"), [f"kernel.kv_len=[{items}]"])[0].kernel.kv_len,
    "vary": lambda items: [
        each.written["kernel.kv_len"] for each in overrides.combined([f"kernel.kv_len={items}"], None)
    ],
    "csv": lambda items: points("p.csv", f'kernel.kv_len\n"[{items}]"')[0]["kernel.kv_len"],
    "json": lambda items: points("p.jsonl", f'{{"kernel.kv_len": [{items}]}}')[0]["kernel.kv_len"],
}


@pytest.mark.parametrize("reader", READERS)
def test_a_list_with_thousands_separators_is_refused(reader):
    typed = {"1,024, 2,048": 1024, "512,4,096": 4096, "10,000": 10000, "512, 1,500": 1500, "1,048,576, 7": 1048576}
    for items, meant in (typed | ({} if reader == "json" else {"8,192,16,384": 8192})).items():
        with pytest.raises(ConfigError, match=f"seems to have a thousands separator.* write {meant} for one"):
            READERS[reader](items)


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("items", ["128,256,512", "64,512", "8, 192", "1,128", "128,256, 512,1024"])
def test_a_list_without_them_is_read(reader, items):
    assert READERS[reader](items) == [int(item) for item in items.split(",")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CONFIG + "128.000", "a.yaml:6: kernel.kv_len = '128.000': could have decimals or thousands"),
        (CONFIG + "4.096", "must be a whole number"),
        ("hardware: {base: 910b2, hbm_gb_per_s: 1,600}", "hardware.hbm_gb_per_s: a comma ends this value, before 600"),
    ],
)
def test_a_single_number_in_doubt_is_refused(text, message):
    with pytest.raises(ConfigError, match=message):
        load_config(written("a.yaml", text))


def test_a_scale_may_have_three_decimals():
    assert load_config(written("a.yaml", CONFIG + "8\n  scale: 1.000"))[0].kernel.scale == 1


@pytest.mark.parametrize("row", ["add;128.000;10,1", 'add,"128,000",10.1', "add\t128 000\t10,1", "add;128'000;10.1"])
def test_a_csv_cell_follows_the_files_decimal_mark(row):
    text = "config,kernel.length,time_us\n".replace(",", row[3]) + row
    [point] = read_measurements(written("t.csv", text)).points
    assert (point.runs[0][1].kernel.length, point.time_us) == (128000, 10.1)
    assert points("t.csv", text) == [{"kernel.length": 128000}]


@pytest.mark.parametrize("row", ["add;128.000;10", "add,128.000,10.1", 'add,"128,000",10', "add;128;1.234"])
def test_a_csv_cell_that_the_file_does_not_settle_is_refused(row):
    with pytest.raises(ConfigError, match=r"t\.csv:2: .*could have decimals or thousands"):
        read_measurements(written("t.csv", "config,kernel.length,time_us\n".replace(",", row[3]) + row))


def test_points_from_a_csv():
    text = "Batches\n\nhardware;kernel.kv_len;kernel.mask;hardware.launch_us;heads\n910b3;[5, 6];none;1,5;4\n;7;;;\n"
    warnings = []
    first, second = overrides.combined([], written("p.csv", text), warnings.extend)
    assert first.written == {"hardware": "910b3", "kernel.kv_len": [5, 6], "kernel.mask": "none"} | {
        "hardware.launch_us": 1.5
    }
    assert (second.written, second.place) == ({"kernel.kv_len": 7}, "p.csv:5")
    assert warnings == ["Columns not used: heads. A config key needs its section, as in kernel.kv_len."]
    with pytest.raises(ConfigError, match="has no header with a config key"):
        points("p.csv", "kv_len\n5")
    with pytest.raises(ConfigError, match="is a spreadsheet's error"):
        points("p.csv", "kernel.kv_len\n5\n#DIV/0!")
