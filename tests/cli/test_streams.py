"""The real command, with nobody to hear it."""

import json
import os
import subprocess

import pytest
from job.folders import COMMAND, fill, tree

from pixmill.engine import runner


@pytest.fixture
def broken_pipe(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


def command(*words, stdout=subprocess.PIPE, stderr=subprocess.PIPE):
    words = [*COMMAND, "run", *words, "--json", "--device=cpu"]
    return subprocess.run(words, stdout=stdout, stderr=stderr, text=True, timeout=60)


def test_a_run_goes_on_without_its_stderr(src, dst, broken_pipe):
    ended = command(fill(src, "a.png"), dst, stderr=broken_pipe)
    assert (ended.returncode, json.loads(ended.stdout)["done"], list(tree(dst))) == (0, 1, ["a.png"])


def test_a_refusal_is_one_line_without_its_stdout(src, dst, broken_pipe):
    ended = command(src, dst, stdout=broken_pipe)
    assert (ended.returncode, ended.stderr) == (2, f"pixmill: {src}: no such file or folder\n")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_result_that_cannot_be_written_is_no_success(src, dst, broken_pipe):
    with open("/dev/full", "w") as full:
        ended = command(fill(src, "a.png"), dst, "--quiet", stdout=full)
    assert (ended.returncode, ended.stderr) == (2, "pixmill: No space left on device\n")


def test_ctrl_c_before_a_run_is_told_to_scripts(pixmill, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(runner, "run_observed", interrupted)
    code, out, _ = pixmill("run in out --json")
    assert (code, json.loads(out)) == (130, {"error": "interrupted"})
