import hashlib
import os
import zipfile
from datetime import UTC, datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from job.folders import counts, fill, save, tree
from scale.servers import convert, serving

from pixmill.engine.storage.store import open_store

pytestmark = pytest.mark.workers("threads")


def test_a_range_is_a_slice_of_the_object(bucket, tmp_path):
    content = bytes(range(256))
    bucket.put("in/a.tar", content)
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("in/a.tar", content)
    for store in map(open_store, [f"{bucket.url}/in", f"zip://in::{tmp_path}/all.zip"]):
        for start, stop in [(0, 1), (0, 256), (7, 99), (255, 256), (200, 999), (5, 5), (9, 3)]:
            assert store.read_range("a.tar", start, stop) == content[start:stop]
        with pytest.raises(FileNotFoundError):
            store.read_range("b.tar", 0, 1)


@pytest.fixture
def web(src):
    """Python's own file server, which heeds no range."""

    class Files(SimpleHTTPRequestHandler):
        def send_head(self):
            return self.send_error(403) if "denied" in self.path else super().send_head()

        def log_message(self, *_):
            pass

    with serving(partial(Files, directory=src)) as server:
        yield server.url


def test_a_whole_file_does_not_pass_for_a_range(web, src):
    fill(src, "a.png")
    assert open_store(web).read_range("a.png", 0, 4) == b"\x89PNG"
    with pytest.raises(OSError, match="does not send parts"):
        open_store(web).read_range("a.png", 4, 1 << 20)


@pytest.mark.workers("processes")
def test_a_web_folder_is_redone_where_it_changed(web, src, dst):
    fill(src, "set.v2/a.png", "set.v2/sub/b.png")
    assert counts(convert(f"{web}/set.v2", dst)) == (2, 0, 0)
    os.utime(src / "set.v2/sub/b.png", (1e9, 1e9))
    assert counts(convert(f"{web}/set.v2", dst)) == (1, 1, 0)


def test_a_denied_web_file_is_not_missing(web):
    assert open_store(web).look_up("a.png") is None
    with pytest.raises(PermissionError):
        open_store(web).look_up("denied.png")


def test_a_folder_that_cannot_be_listed_is_not_empty(objects):
    fill(objects / "box", "a.png", "sub/denied/b.png")
    assert list(open_store("gs://box/missing").list()) == []
    with pytest.raises(PermissionError, match="gs://box/sub/denied"):
        list(open_store("gs://box").list())


@pytest.mark.parametrize(("box", "unchanged"), [("hf://me/set", 1), ("plain://me/set", 0)])
@pytest.mark.workers("processes")
def test_a_changed_input_is_done_and_a_strangers_file_kept(objects, dst, box, unchanged):
    folder = objects / "me/set"
    fill(folder / "in", "a.npy", "b.npy")
    assert counts(convert(f"{box}/in", dst)) == counts(convert(f"{box}/in", f"{box}/out")) == (2, 0, 0)
    save(folder / "in/a.npy", 255 - np.load(folder / "in/a.npy"))
    assert counts(convert(f"{box}/in", dst)) == (2 - unchanged, unchanged, 0)
    assert (np.load(dst / "a.npy") == np.load(folder / "in/a.npy")).all()
    (folder / "out/a.npy").write_bytes(theirs := (folder / "out/a.npy").read_bytes()[::-1])
    (failure,) = convert(f"{box}/in", f"{box}/out").failures
    assert "--overwrite" in failure.error and (folder / "out/a.npy").read_bytes() == theirs


def test_versions_are_those_that_records_hold(objects, monkeypatch):
    from scale.file_systems import Plain

    fill(objects / "box", "a.png")
    when = datetime(2024, 5, 6, tzinfo=UTC)
    for facts, text in [
        ({"ETag": '"9b2c"', "LastModified": when}, "9b2c"),
        ({"etag": "CJ2x", "mtime": when, "generation": "17"}, "CJ2x"),
        ({"etag": '"0x8D"', "last_modified": when}, "0x8D"),
        ({"time": 1, "mtime": when, "xet_hash": "ab"}, "2024-05-06 00:00:00+00:00"),
        ({"modify": "20240506000000"}, "20240506000000"),
        ({"date_time": (2024, 5, 6, 0, 0, 0), "CRC": 7}, "(2024, 5, 6, 0, 0, 0)"),
        ({"date_time": (1980, 1, 1, 0, 0, 0), "CRC": 7}, "7"),
        ({"etag": None, "created": 1, "modified": 2}, "2"),
    ]:
        monkeypatch.setattr(Plain, "version", lambda *_, facts=facts: facts)
        digest = hashlib.blake2b(text.encode(), digest_size=8).digest()
        assert open_store("plain://box").look_up("a.png").version == int.from_bytes(digest) >> 1


def test_rights_on_two_prefixes_are_enough(bucket, gate, src):
    """As on Amazon, where an object that is missing is denied too."""

    def policy(request):
        parts = urlsplit(request.path)
        if key := parts.path.removeprefix(f"/{bucket.name}").lstrip("/"):
            is_allowed = request.command in ("PUT", "DELETE") or key in bucket.names()
        else:
            (key,) = parse_qs(parts.query).get("prefix", [""])
            is_allowed = key.endswith("/")
        return None if is_allowed and key.startswith(("in.v2/", "out/")) else (403, "AccessDenied")

    gate.rule = policy
    places = bucket.upload(fill(src, "a.png", "sub/b.png"), "in.v2"), f"{bucket.url}/out"
    bucket.upload(src, "in.v22")
    assert counts(convert(*places)) == (2, 0, 0)
    assert counts(convert(*places)) == (0, 2, 0)
    assert sorted(bucket.tree("out")) == sorted(tree(src))
    assert open_store(places[0]).look_up("a.pn") is None
    with pytest.raises(PermissionError):
        open_store(f"{bucket.url}/in.v22").look_up("a.png")


def test_a_listing_by_the_start_of_names_reads_only_their_pages(bucket, gate):
    names = [f"{letter}{number:04}" for letter in "abc" for number in range(700)] + ["b", "b/a", "é"]
    for name in names:
        bucket.plant(f"in/{name}")
    requests = []
    gate.rule = requests.append
    store = open_store(f"{bucket.url}/in")
    for start, pages in [(".pixmill", 1), ("b069", 2), ("b/", 1), ("c0001", 1), ("a", 2), ("é", 4)]:
        requests.clear()
        assert {each.name for each in store.list(start)} == {each for each in names if each.startswith(start)}
        assert len(requests) <= pages
