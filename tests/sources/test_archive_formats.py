"""Tar and zip, as their writers make them and as downloads break them."""

import gzip
import os
import pickle
import random
import shutil
import struct
import subprocess
import tarfile
import tracemalloc
import zipfile
import zlib
from contextlib import contextmanager
from itertools import pairwise

import pytest
from sources.archives import faults, picture, samples, scanned, seen, unpack, write

from pixmill.engine import PixmillError
from pixmill.engine.sources.archives import gzip as seekable
from pixmill.engine.sources.archives import tar
from pixmill.engine.sources.folder import FolderSource

ODD = {"é/ü 1.png": picture(7), f"{'long/' * 40}a.b.png": picture(8), "empty.txt": b""}


@contextmanager
def memory_under(most):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < most
    finally:
        tracemalloc.stop()


def special(name, kind, target=""):
    info = tarfile.TarInfo(name)
    info.type, info.linkname = kind, target
    return info, b""


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((f"a.{suffix}", {}) for suffix in ("tar", "tgz", "tar.gz", "tar.bz2", "tar.xz", "ZIP")),
        ("a.tar", {"format": tarfile.GNU_FORMAT}),
        *(("a.zip", {"compression": method}) for method in (0, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)),
    ],
)
def test_an_archive_holds_what_was_put_in(src, name, settings):
    files = samples(5) | ODD
    assert seen(write(src / name, files, **settings)) == seen(src) == files


@pytest.mark.parametrize(
    "command",
    ["tar cf ../a.tar .", "tar -b 128 -czf ../a.tar .", "zip -qr ../a.zip .", "zip -qr -fz ../a.zip ."],
)
def test_the_system_s_own_writers(src, tmp_path, command):
    """They give `./` prefixes, gzip under the name of a plain tar, and zip64."""
    if not shutil.which(command[:3]):
        pytest.skip(f"needs {command[:3]}")
    files = samples(3) | ODD
    subprocess.run(
        command.split(), cwd=unpack(src, files), check=True, env={**os.environ, "COPYFILE_DISABLE": "1"}
    )
    assert seen(tmp_path / f"a.{command[:3]}") == files


def test_shards_of_webdataset(src):
    webdataset = pytest.importorskip("webdataset")
    src.mkdir()
    with webdataset.ShardWriter(f"{src}/%05d.tar", maxcount=2, verbose=0) as shards:
        for n in range(5):
            shards.write({"__key__": f"{n}", "png": picture(n), "cls": n, "txt": f"caption {n}"})
    found = seen(src)
    assert len(found) == 15
    assert (found["4.png"], found["4.cls"], found["4.txt"]) == (picture(4), b"4", b"caption 4")


@pytest.mark.parametrize(("level", "streams"), [(0, 1), (1, 1), (9, 1), (6, 7)])
def test_gzip_is_read_in_any_order_with_linear_work(src, monkeypatch, level, streams):
    monkeypatch.setattr(seekable, "SPAN", 30_000)
    rng = random.Random(level)
    words = [rng.randbytes(rng.randrange(2, 9)) for _ in range(2000)]
    files = {f"{n}.txt": b"".join(rng.choices(words, k=rng.randrange(12_000))) for n in range(120)}
    whole = write(src / "a.tar", files).read_bytes()
    cuts = [len(whole) * n // streams for n in range(streams + 1)]
    packed = b"".join(gzip.compress(whole[a:b], level) for a, b in pairwise(cuts))
    (src / "a.tar").write_bytes(packed)
    source, listing = scanned(src)

    inflated, inflate = [], seekable.GzipFile._inflate
    monkeypatch.setattr(
        seekable.GzipFile, "_inflate", lambda *it: inflated.append(inflate(*it)) or inflated[-1]
    )
    for name in rng.sample(listing.names, len(files)):
        message = pickle.dumps(source.narrowed([name]))
        assert len(message) < 35_000
        assert pickle.loads(message).read(name) == files[name]
    assert sum(inflated) < 5 * len(whole)


@pytest.mark.parametrize("suffix", ["tar", "zip"])
def test_no_name_leads_outside(src, suffix):
    bad = [
        "../a.png",
        "b/../../c.png",
        "/tmp/d.png",
        "C:/e.png",
        "..\\f.png",
        "C:\\g.png",
        "h" * 300 + ".png",
    ]
    clutter = ["__MACOSX/ok.png", "x/._ok.png", ".git/a.png"]
    write(src / f"a.{suffix}", dict.fromkeys([*bad, *clutter, "./x//ok.png", "a..b.png"], picture()))
    _, listing = scanned(src)
    assert (listing.names, listing.ignored, len(faults(listing))) == (["a..b.png", "x/ok.png"], 3, len(bad))
    assert all(name.startswith(f"a.{suffix}:") and "/" not in name for name in listing.unreadable)
    assert "outside DST" in faults(listing)[f"a.{suffix}:..%2Fa.png"]


def test_zip_names_as_other_systems_store_them(src):
    def replaced(name, stored, extra=b""):
        info = zipfile.ZipInfo("#" * len(stored))
        info.extra = extra
        path = write(src / name, [(info, b"text")])
        path.write_bytes(path.read_bytes().replace(info.filename.encode(), stored))

    replaced("mac.zip", "mac/é猫.txt".encode())
    replaced("dos.zip", "dos\\é.txt".encode("cp437"))
    stored, name = "кот.txt".encode("cp866"), "кот.txt".encode()
    replaced("rar.zip", stored, struct.pack("<HHBI", 0x7075, 5 + len(name), 1, zlib.crc32(stored)) + name)
    replaced("nul.zip", b"nul.png\0.txt")
    assert [*seen(src)] == ["dos/é.txt", "mac/é猫.txt", "кот.txt"]
    assert [*faults(scanned(src)[1])] == ["nul.zip:nul.png%00.txt"]


@pytest.mark.parametrize("suffix", ["tar", "zip"])
def test_the_last_of_two_members_of_a_name_counts(src, suffix):
    write(src / f"a.{suffix}", [("a.txt", b"old"), ("./a.txt", b"new")])
    assert (seen(src), scanned(src)[1].ignored) == ({"a.txt": b"new"}, 1)


@pytest.mark.parametrize("suffix", ["tar", "tgz"])
def test_links_are_followed_only_inside_the_archive(src, tmp_path, suffix):
    unpack(tmp_path, {"secret.png": picture(1)})
    members = [
        special("early/soft.png", tarfile.SYMTYPE, "../a.png"),
        ("./a.png", picture()),
        special("hard.png", tarfile.LNKTYPE, "./a.png"),
        special("out.png", tarfile.SYMTYPE, "../secret.png"),
        special("absolute.png", tarfile.LNKTYPE, str(tmp_path / "secret.png")),
        special("loop.png", tarfile.SYMTYPE, "loop.png"),
        special("pipe.png", tarfile.FIFOTYPE),
        special("sparse.png", tarfile.GNUTYPE_SPARSE),
        ("inner.zip", b""),
    ]
    source, listing = scanned(write(src / f"a.{suffix}", members, format=tarfile.GNU_FORMAT))
    with source.fetching(listing.names, listing.sizes):
        found = {name: source.read(name) for name in listing.names}
    assert found == dict.fromkeys(["a.png", "early/soft.png", "hard.png"], picture())
    words = {
        "out": "link",
        "absolute": "link",
        "loop": "link",
        "pipe": "pipe",
        "sparse": "sparse",
        "inner": "inside",
    }
    assert len(faults(listing)) == len(words)
    assert all(words[name[:-4]] in cause for name, cause in faults(listing).items())


def patch_directory(path, name, offset, layout, value):
    """Changes a field of a member's entry in a zip's central directory."""
    data = bytearray(path.read_bytes())
    struct.pack_into(layout, data, data.rindex(name.encode()) - 46 + offset, value)
    path.write_bytes(data)


def test_a_bad_member_of_a_zip_fails_alone(src):
    link = zipfile.ZipInfo("link.png")
    link.external_attr = 0o120777 << 16
    files = dict.fromkeys(
        ["good.png", "locked.png", "deflate64.png", "crc.png", "short.png", link], picture()
    )
    path = write(src / "a.zip", files | {"liar.png": bytes(40 << 20)})
    patch_directory(path, "locked.png", 8, "<H", 1)
    patch_directory(path, "deflate64.png", 10, "<H", 9)
    patch_directory(path, "crc.png", 16, "<I", 1)
    patch_directory(path, "short.png", 24, "<I", 9999)
    patch_directory(path, "liar.png", 24, "<I", 100)
    source, listing = scanned(src)
    words = {"locked.png": "encrypted", "deflate64.png": "deflate64", "link.png": "link"}
    assert all(word in faults(listing)[name] for name, word in words.items())
    with memory_under(2 << 20), source.fetching(listing.names, listing.sizes):
        assert source.read("good.png") == picture()
        for name, word in {"crc.png": "CRC", "short.png": "9,999", "liar.png": "100 bytes", **words}.items():
            with pytest.raises(PixmillError, match=word):
                source.read(name)


def test_what_inflates_past_the_limits_is_refused_unread(src):
    path = write(src / "a.zip", dict.fromkeys(["a.png", "a.txt", "a.bmp", "a.mp4"], b"small"))
    for name in scanned(path)[1].names:
        patch_directory(path, name, 24, "<I", 1 << 30)
    assert scanned(path)[1].names == ["a.bmp"]  # a blank picture may really shrink so much
    _, listing = scanned(path, max_pixels=1_000_000)
    assert listing.names == []
    assert all("1,073,741,824 bytes" in cause for cause in faults(listing).values())


def test_a_tar_s_bombs_are_refused_unread(src, monkeypatch):
    def header(kind, size):
        info = tarfile.TarInfo("a.png")
        info.type, info.size = kind, size
        return gzip.compress(info.tobuf(tarfile.GNU_FORMAT) + bytes(10240))

    unpack(
        src,
        {"name.tgz": header(tarfile.GNUTYPE_LONGNAME, 1 << 32), "a.tgz": header(tarfile.REGTYPE, 1 << 40)},
    )
    write(src / "large.tar.xz", samples(1))
    monkeypatch.setattr(tar, "_MOST_UNSEEKABLE_BYTES", 100)
    with memory_under(20 << 20):
        found = faults(scanned(src)[1])
    assert "4,294,967,296" in found["name.tgz"] and "inflates to" in found["a.tgz"]
    assert "decompress it" in found["large.tar.xz"]


@pytest.mark.parametrize("suffix", ["tar", "tgz", "tar.bz2", "tar.xz", "zip"])
def test_a_damaged_archive_fails_by_name_and_the_others_are_listed(src, tmp_path, suffix):
    whole = write(tmp_path / f"whole.{suffix}", samples(12)).read_bytes()
    end = len(whole.rstrip(b"\0")) if suffix == "tar" else len(whole) - 30
    broken = [whole[:cut] for cut in (*range(0, end + 511 * (suffix == "tar"), 512), 1, 700, end - 1)]
    broken += [whole[:cut].ljust(len(whole), b"\0") for cut in range(0, len(whole) // 2, 512)]
    broken += [b"<html>Not found</html>" * 50]
    if suffix == "tar":
        broken += [whole[:3584] + junk * 4096 + whole[7680:] for junk in (b"\0", b"x")]
    elif suffix != "zip":
        broken += [whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:]]
    names = {f"sub/{number}.{suffix}": data for number, data in enumerate(broken)}
    write(unpack(src, names) / f"sub/good.{suffix}", {"a.png": picture()})
    _, listing = scanned(src)
    assert (listing.names, listing.unseen, faults(listing).keys()) == (["sub/a.png"], ["sub/"], names.keys())
    assert all("damaged or truncated" in cause for cause in faults(listing).values())


@pytest.mark.parametrize("suffix", ["tar", "tar.bz2", "zip"])
def test_an_archive_out_of_reach_is_not_called_damaged(src, monkeypatch, suffix):
    def fail(*_):
        raise OSError(5, "Input/output error")

    source, listing = scanned(write(src / f"a.{suffix}", samples(1)))
    monkeypatch.setattr(FolderSource, "read_range", fail)
    with pytest.raises(OSError, match="Input/output"):
        source.read(listing.names[0])
    assert scanned(src)[1].unreadable == {f"a.{suffix}": ("Input/output error", True)}


@pytest.mark.parametrize("suffix", ["tar", "tgz", "zip"])
def test_an_archive_that_is_replaced_gives_no_wrong_member(src, suffix):
    path = write(src / f"a.{suffix}", {"a.txt": b"first", "b.txt": b"other"})
    source, before = scanned(src)
    write(path, {"b.txt": b"OTHER", "a.txt": b"FIRST"})
    os.utime(path, (1, 1))
    with pytest.raises(PixmillError):
        source.read("a.txt")
    assert set(before.mtimes).isdisjoint(scanned(src)[1].mtimes)


@pytest.mark.parametrize("suffix", ["tar", "tgz", "zip"])
def test_memory_does_not_grow_with_the_archive(src, suffix):
    content = random.Random(0).randbytes(400_000)
    settings = {} if suffix == "tar" else {"compresslevel": 0}
    write(src / f"a.{suffix}", {f"{n}.png": content for n in range(80)}, **settings)
    with memory_under(6 << 20):
        source, listing = scanned(src)
        assert sum(source.read(name) == content for name in listing.names) == 80
