import random

from job.folders import counts, tree
from sources.archives import faults, picture, samples, scanned, seen, unpack, write, write_parquet

from pixmill.engine import run
from pixmill.engine.storage.store import Store


def test_archives_in_a_store_give_the_bytes_of_the_unpacked_files(bucket, src, dst, tmp_path):
    plain = unpack(tmp_path / "plain", {"row.png": picture(20), "loose.png": picture(21)})
    for number, name in enumerate(["a.tar", "b.tar.gz", "c.zip"]):
        write(src / name, files := samples(3, 3 * number))
        unpack(plain, files)
    write_parquet(src / "d.parquet", [{"image": {"bytes": picture(20), "path": "row.png"}}])
    unpack(src, {"loose.png": picture(21), "cut.tar": (src / "a.tar").read_bytes()[:3584], "empty.zip": b""})
    url = bucket.upload(src, "in")
    assert counts(run(url, dst, device="cpu", workers=1)) == (11, 0, 2)
    run(plain, tmp_path / "expected", device="cpu", workers=1)
    assert tree(dst) == tree(tmp_path / "expected")
    assert seen(f"{url}/c.zip") == samples(3, 6)
    assert faults(scanned(url)[1]).keys() == {"cut.tar", "empty.zip"}


def test_neighbours_come_in_few_requests(bucket, src, monkeypatch):
    rng = random.Random(0)
    files = {f"{n:03}.png": rng.randbytes(10_000) for n in range(300)}
    write(src / "a.tar", files)
    requests, read_range = [], Store.read_range
    monkeypatch.setattr(Store, "read_range", lambda *it: requests.append(it[3] - it[2]) or read_range(*it))
    source, listing = scanned(bucket.upload(src, "in"))
    assert len(requests) <= 3
    requests.clear()
    names = listing.names[10:40] + listing.names[250:280]
    with source.fetching(names, [10_000] * 60):
        assert list(map(source.read, names)) == list(map(files.get, names))
    assert len(requests) == 2 and sum(requests) < 700_000


def test_a_denied_archive_is_an_outage(bucket, src):
    url = bucket.upload(write(src / "a.zip", samples(1)).parent, "in")
    bucket.deny("s3:GetObject")
    _, listing = scanned(url)
    assert (listing.unreadable["a.zip"].is_outage, listing.unseen) == (True, [""])
