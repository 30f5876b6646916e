"""Archives from other programs' writers, and what a source sees of them."""

import io
import json
import tarfile
import warnings
import zipfile

import pytest
from job.folders import noise
from PIL import Image

from pixmill.engine.sources import open_source

TAR_MODES = {".tar": "w", ".tgz": "w:gz", ".gz": "w:gz", ".bz2": "w:bz2", ".xz": "w:xz"}


def picture(seed=0, format="png"):
    Image.fromarray(noise(seed)).save(file := io.BytesIO(), format)
    return file.getvalue()


def samples(count, start=0):
    """A picture and its caption each, in an order that is not their names'."""
    files = {}
    for number in reversed(range(start, start + count)):
        files[f"class{number % 2}/{number:03}.png"] = picture(number)
        files[f"class{number % 2}/{number:03}.txt"] = f"caption {number}".encode()
    return files


def write(path, files, **settings):
    """`files` are pairs or a dict. A name may be a TarInfo or a ZipInfo."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pairs = files.items() if isinstance(files, dict) else files
    if path.suffix.lower() == ".zip":
        settings = {"compression": zipfile.ZIP_DEFLATED, **settings}
        with zipfile.ZipFile(path, "w", **settings) as archive, warnings.catch_warnings(action="ignore"):
            for name, data in pairs:
                archive.writestr(name, data)
        return path
    with tarfile.open(path, TAR_MODES[path.suffix], **settings) as archive:
        for name, data in pairs:
            info = tarfile.TarInfo(name) if isinstance(name, str) else name
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return path


def unpack(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def write_parquet(path, rows, features=None, **settings):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    table = pa.Table.from_pylist(rows)
    if features:
        table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path, **settings)
    return path


def is_wanted(name):
    return name.endswith((".png", ".jpg", ".bmp", ".mp4", ".txt", ".json", ".cls"))


def scanned(location, **settings):
    source = open_source(location, **settings)
    return source, source.scan(is_wanted)


def seen(location):
    """Every listed file's bytes, which are as long as listed."""
    source, listing = scanned(location)
    files = {name: source.read(name) for name in listing.names}
    assert (listing.names, list(listing.sizes)) == (sorted(files), list(map(len, files.values())))
    return files


def faults(listing):
    assert not any(fault.is_outage for fault in listing.unreadable.values())
    return {name: fault.cause for name, fault in listing.unreadable.items()}
