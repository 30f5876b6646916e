import json
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pixmill.engine import PixmillError
from pixmill.engine.parts import Part
from pixmill.engine.record.entries import Entry, Home
from pixmill.engine.record.record import Record
from pixmill.engine.storage.destination import Output
from pixmill.engine.storage.folder_destination import FolderDestination


@contextmanager
def opened(folder, shard="0/1"):
    with Record(FolderDestination(str(folder)), Part.parse(shard), Home("src")) as record:
        record.load(lambda home, entries: True)
        record.tidy()
        yield record


def finish(record, name):
    record.begin()
    record.add([Entry(name, 1, 2, "f", [Output(name, 3, record.destination.stamp, 4)])])
    return record.entries[name]


NAMES = st.text(st.sampled_from('ab\n"\\\u00e9\udcff'), min_size=1)


@given(st.lists(NAMES, min_size=1, max_size=5, unique=True), st.data())
def test_a_record_cut_anywhere_keeps_its_whole_lines_and_takes_more(names, data):
    with tempfile.TemporaryDirectory() as folder:
        path, ends = Path(folder, ".pixmill.jsonl"), []
        with opened(folder) as record:
            for name in names:
                ends.append((finish(record, name), path.stat().st_size - 1))
        cut = data.draw(st.integers(0, path.stat().st_size))
        path.write_bytes(path.read_bytes()[:cut])
        with opened(folder) as record:
            later = finish(record, "later")
        with opened(folder) as record:
            assert list(record.entries.values()) == [*(entry for entry, end in ends if end <= cut), later]


VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=12,
)
KEYS = st.sampled_from(
    ["stamp", "writing", "done", "former", "src", "proof", "stamps", "begun", "part", "ended"]
)
LINES = (
    st.one_of(
        st.dictionaries(KEYS, VALUES).map(({"pixmill": version, "src": ["src", ""]}).__or__)
        for version in (1, 2)
    )
    | VALUES
)


@settings(max_examples=150)
@given(st.binary(max_size=30) | LINES.map(lambda line: json.dumps(line).encode()))
@example(b'{"pixmill": 1, "writing": null}')
@example(b'{"pixmill": 2, "src": []}')
@example(b'{"pixmill": []}')
def test_a_damaged_line_costs_nothing_else(damage):
    with tempfile.TemporaryDirectory() as folder:
        with opened(folder) as record:
            entry = finish(record, "sound.png")
        path = Path(folder, ".pixmill.jsonl")
        path.write_bytes(damage + b"\n" + path.read_bytes() + damage)
        with opened(folder) as record:
            assert record.entries["sound.png"] == entry


@pytest.mark.parametrize("ending", [b"\r", b"\r\n"])
def test_a_record_that_an_editor_has_saved_still_counts(tmp_path, ending):
    with opened(tmp_path) as record:
        entry = finish(record, "a.png")
    path = tmp_path / ".pixmill.jsonl"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", ending))
    with opened(tmp_path) as record:
        assert record.entries == {"a.png": entry}


def test_names_outside_the_destination_are_not_believed(tmp_path):
    line = {"done": [["a.png", 1, 2, "f", [["../a.png", 3, 4]]]]}
    (tmp_path / ".pixmill.jsonl").write_text(json.dumps(line))
    with opened(tmp_path) as record:
        assert not record.entries


@pytest.mark.parametrize("line", ['{"pixmill": 3}\n', '{"pixmill": 2.1}\n', '{"pixmill": "3"}\n'])
def test_a_newer_version_is_refused_and_left_alone(tmp_path, line):
    (tmp_path / ".pixmill.jsonl").write_text(line)
    with pytest.raises(PixmillError, match="newer pixmill"), opened(tmp_path):
        pass
    assert (tmp_path / ".pixmill.jsonl").read_text() == line


def test_compacting_keeps_the_last_entries_and_the_lock(tmp_path):
    (name,) = [name for name in "abcdefgh" if Part(0, 2).holds(name)][:1]
    with opened(tmp_path, "0/2") as record:
        *_, last = (finish(record, name) for _ in range(5))
    with opened(tmp_path), pytest.raises(PixmillError, match="another run"), opened(tmp_path):
        pass
    (path,) = tmp_path.iterdir()
    assert (path.name, len(path.read_text().splitlines())) == (".pixmill.jsonl", 2)
    with opened(tmp_path) as record:
        assert record.entries == {name: last}
