"""Folders to run on, and ways to look at what came out."""

import base64
import os
import sys
import textwrap
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

from pixmill.engine.job.pools.inline import InlinePool
from pixmill.engine.job.summary import Observer
from pixmill.engine.options import Options
from pixmill.engine.runner import run_observed

COMMAND = [sys.executable, "-m", "pixmill.cli"]


def run_here(src, dst, steps=(), device="cpu", threads=2, **options):
    """`run` with its workers in this process, where they start at once and can be watched."""
    options = Options.of({"device": device, "workers": 1, **options})
    return run_observed(src, dst, steps, options, Observer(), lambda settings: InlinePool(settings, threads))


def noise(seed=0, shape=(20, 30, 3)):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def save(path, pixels, **settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".npy":
        np.save(path, pixels)
    else:
        Image.fromarray(pixels).save(path, **settings)


def fill(folder, *names):
    for seed, name in enumerate(names):
        save(folder / name, noise(seed))
    return folder


def numbered(count, suffix=".png"):
    return [f"class{number % 3}/{number:03}{suffix}" for number in range(count)]


def pixels_of(path):
    with Image.open(path) as image:
        return np.asarray(image)


def tree(folder):
    """Every file's bytes by name, but for the record."""
    files = (path for path in folder.rglob("*") if path.is_file() and not path.match(".pixmill*.jsonl"))
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def restore(snapshot):
    """Into the current folder: each file's time, and its bytes deflated."""
    for name, (mtime, data) in snapshot["files"].items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(zlib.decompress(base64.b64decode(data)))
        os.utime(name, ns=(mtime, mtime))


def counts(summary):
    return summary.done, summary.unchanged, summary.failed


def in_every_process(monkeypatch, folder, code):
    """Have new Python processes run `code` first. `is_worker` tells them apart."""
    folder.mkdir()
    prelude = (
        "import os, signal, sys, time\nis_worker = any('job.worker' in word for word in sys.orig_argv)\n"
    )
    (folder / "sitecustomize.py").write_text(prelude + textwrap.dedent(code))
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
