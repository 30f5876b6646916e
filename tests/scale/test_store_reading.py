import pytest

from pixmill.engine.storage.store import open_store


def test_a_range_is_a_slice_of_the_object(bucket, tmp_path):
    content = bytes(range(256))
    bucket.put("in/a.tar", content)
    (tmp_path / "a.tar").write_bytes(content)
    for store in map(open_store, [f"{bucket.url}/in", f"simplecache::file://{tmp_path}"]):
        for start, stop in [(0, 1), (0, 256), (7, 99), (255, 256), (200, 999), (5, 5), (9, 3)]:
            assert store.read_range("a.tar", start, stop) == content[start:stop]
        with pytest.raises(FileNotFoundError):
            store.read_range("b.tar", 0, 1)
