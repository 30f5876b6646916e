import datetime
import json
import pickle
import random

import pytest
from sources.archives import faults, picture, scanned, seen, unpack, write_parquet

from pixmill.engine.sources.archives import parquet

IMAGE = {"_type": "Image"}


def image(seed, path=None, format="png"):
    return {"bytes": picture(seed, format), "path": path}


def test_a_hugging_face_set_is_seen_by_split_and_class(src):
    features = {"image": IMAGE, "label": {"_type": "ClassLabel", "names": ["dog", "cat/kitten"]}}
    rows = [
        {"image": image(0, "/home/maker/a.jpg"), "label": 1, "text": "é", "at": datetime.date(2020, 1, 2)},
        {"image": image(1, None, "jpeg"), "label": 0, "text": None, "at": None},
    ]
    write_parquet(src / "train-00000-of-00001.parquet", rows, features)
    write_parquet(src / "test-00000-of-00001.parquet", [{"image": image(2, "a.png"), "label": -1}], features)
    found = seen(src)
    assert json.loads(found.pop("train/cat%2Fkitten/a.json")) == {"label": 1, "text": "é", "at": "2020-01-02"}
    assert found == {
        "test/a.png": picture(2),
        "test/a.json": b'{"label":-1}',
        "train/cat%2Fkitten/a.png": picture(0),
        "train/cat%2Fkitten/a.cls": b"1",
        "train/cat%2Fkitten/a.txt": "é".encode(),
        "train/dog/train-00000-of-00001-000001.jpg": picture(1, "jpeg"),
        "train/dog/train-00000-of-00001-000001.cls": b"0",
        "train/dog/train-00000-of-00001-000001.json": b'{"label":0,"text":null,"at":null}',
    }


def test_every_row_gets_a_safe_name_of_its_own(src):
    paths = [
        "x/a.png",
        "x/a.png",
        "../../b.png",
        "C:\\c.png",
        ".png",
        "d" * 300,
        "x/a.jpg",
        "e.v2",
        "@eaDir/f.png",
    ]
    rows = [{"image": image(n, path)} for n, path in enumerate(paths)]
    rows += [{"image": {"bytes": None, "path": "far.png"}}, {"image": {"bytes": b"junk", "path": None}}]
    path = write_parquet(src / "t.parquet", rows)
    stems = ["x/a", "x/a-t-000001", "b", "c", "t-000004", "t-000005", "x/a-t-000006", "e.v2", "f"]
    assert seen(path) == {f"{stem}.png": picture(n) for n, stem in enumerate(stems)} | {
        "t-000010.jpg": b"junk"
    }
    assert faults(scanned(path)[1]) == {"far.jpg": "row 9 holds no bytes in 'image'"}


def test_each_image_column_gets_a_folder(src):
    write_parquet(src / "t.parquet", [{"photo": picture(0), "mask": picture(1), "hash": b"\1", "a.b": 1}])
    assert seen(src) == {
        "mask/t-000000.png": picture(1),
        "photo/t-000000.png": picture(0),
        "photo/t-000000.json": b'{"hash":"AQ==","a.b":1}',
    }


@pytest.mark.parametrize("group_rows", [1, 7, 100])
def test_rows_are_read_in_any_order_and_in_one_pass_in_their_own(src, monkeypatch, group_rows):
    rng = random.Random(group_rows)
    numbers = rng.sample(range(40), 40)
    rows = [{"image": image(n, f"{n}.png"), "caption": f"row {n}"} for n in numbers]
    source, listing = scanned(write_parquet(src / "t.parquet", rows, row_group_size=group_rows))
    for n in rng.choices(numbers, k=30):
        assert (source.read(f"{n}.png"), source.read(f"{n}.txt")) == (picture(n), f"row {n}".encode())

    starts, read_rows = [], parquet._rows
    monkeypatch.setattr(parquet, "_rows", lambda *it: starts.append(it[1:]) or read_rows(*it))
    names = [name for name in listing.names if name.endswith(".png")]
    ordered = [names[index] for index in source.order(names)]
    assert ordered == [f"{n}.png" for n in numbers]
    for chunk in (ordered[start : start + 5] for start in range(0, 40, 5)):
        narrow = pickle.loads(pickle.dumps(source.narrowed(chunk)))
        with narrow.fetching(chunk, [0] * 5):
            for name in sorted(chunk):
                assert narrow.read(name) == picture(int(name[:-4]))
                assert narrow.read(f"{name[:-4]}.txt") == f"row {name[:-4]}".encode()
    assert len(starts) <= 2 * -(-40 // group_rows)


def test_memory_does_not_grow_with_a_row_group(src, monkeypatch):
    pyarrow, rng = pytest.importorskip("pyarrow"), random.Random(0)
    rows = [{"image": picture() + rng.randbytes(50_000)} for _ in range(800)]
    write_parquet(src / "t.parquet", rows, write_batch_size=8)
    held, content, before = [], parquet.Reader._content, pyarrow.total_allocated_bytes()
    monkeypatch.setattr(
        parquet.Reader, "_content", lambda *it: held.append(pyarrow.total_allocated_bytes()) or content(*it)
    )
    assert [*seen(src).values()] == [row["image"] for row in rows]
    assert max(held) - before < 15_000_000


def test_tables_without_pictures_are_ignored_and_damaged_ones_fail(src):
    write_parquet(src / "urls.parquet", [{"url": "a.png", "width": 3}])
    write_parquet(src / "sound.parquet", [{"audio": {"bytes": b"RIFF0000WAVE", "path": "a.wav"}}])
    rows = [{"image": picture(n)} for n in range(3)]
    whole = write_parquet(src / "good.parquet", rows, write_page_checksum=True).read_bytes()
    unpack(
        src,
        {"cut.parquet": whole[:-100], "bit.parquet": whole[:900] + b"\0\0" + whole[902:], "no.parquet": b""},
    )
    write_parquet(src / "bomb.parquet", [{"image": picture() + bytes(70 << 20)}], compression="zstd")
    _, listing = scanned(src)
    assert (len(listing.names), listing.ignored_suffixes) == (3, {".parquet": 2})
    found = faults(listing)
    assert "inflate" in found.pop("bomb.parquet")
    assert len(found) == 3 and all("damaged" in cause for cause in found.values())


def test_without_pyarrow_the_file_names_the_extra(src, monkeypatch):
    monkeypatch.setattr(parquet, "find_spec", lambda _: None)
    _, listing = scanned(unpack(src, {"a.parquet": b"PAR1", "a.png": picture()}))
    assert listing.names == ["a.png"]
    assert "pip install 'pixmill[parquet]'" in listing.unreadable["a.parquet"].cause


def test_columns_of_any_type_become_json(tmp_path):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    columns = {
        "image": pa.array([picture()], pa.large_binary()),
        "at": pa.array([1], pa.timestamp("ns")),
        "objects": [{"bbox": [[1.5, 2, 3, 4]], "score": [float("nan")]}],
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    assert json.loads(seen(tmp_path)["t-000000.json"]) == {
        "at": "1970-01-01 00:00:00.000000001",
        "objects": {"bbox": [[1.5, 2, 3, 4]], "score": [None]},
    }
