import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from job.folders import COMMAND, fill, noise, pixels_of, tree

from pixmill.cli import progress
from pixmill.engine import PixmillError
from pixmill.engine.steps import STEPS, parse_step


def test_options_stand_anywhere_and_stdout_holds_only_the_result(pixmill):
    code, out, err = pixmill("run --device cpu in --json out flip:y --format npy")
    assert (code, json.loads(out)["done"], json.loads(out)["device"]) == (0, 1, "cpu")
    assert np.array_equal(np.load("out/a.npy"), noise()[::-1])
    assert err.splitlines()[-1].startswith("1 done, 0 unchanged, 0 failed, 0 ignored in ")
    assert "(read " in err
    assert pixmill("run in out flip:y --format npy --quiet") == (0, "", "")


def test_a_failure_is_named_without_its_control_characters(pixmill):
    Path("in/\x1b[31m\n.png").touch()
    code, out, err = pixmill("run in out --json --quiet --workers 1")
    assert code == 1
    assert err.startswith("\\x1b[31m\\n.png: ") and err.count("\n") == 1
    assert [failure["source"] for failure in json.loads(out)["failures"]] == ["\x1b[31m\n.png"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run in out blur:sise=3", "did you mean 'size'"),
        ("run in out --qualty 3", "--quality"),
        ("run nowhere out", "nowhere: no such file or folder"),
        ("run in in", "is SRC itself"),
        ("run in in/a.png", "is not a folder"),
        ("run in/a.png b.png", "DST is a folder"),
        ("run in out --report in/a.png", "would replace"),
        ("run in out --recipe none.toml", "none.toml: No such file"),
        ("steps blurr", "did you mean 'blur'"),
        ("rnu", "run"),
    ],
)
def test_a_mistake_is_exit_code_2_with_its_mend(pixmill, line, message):
    code, out, err = pixmill(line)
    assert (code, out) == (2, "")
    assert message in err
    assert [path.name for path in Path().iterdir()] == ["in"]


def test_a_dry_run_shows_outputs_and_passes_and_writes_nothing(pixmill):
    fill(Path("in"), "a.bmp")
    code, out, err = pixmill("run in out resize:short=10 equalize blur:3 cmn:8:mirror=true --dry-run")
    assert (code, Path("out").exists()) == (0, False)
    assert out.splitlines() == [
        "a.bmp -> a.bmp.npy",
        "a.png -> a.png.npy",
        "passes for a.bmp (30x20):",
        "  1. load 30x20, resample to 15x10 (bilinear), store 15x10 uint8",
        "  2. load 10x10, equalize, box 3x3, mirror, look up, lay out as chw, store 8x8 float32",
    ]
    assert "warning: a.bmp: its output is a.bmp.npy" in err


def test_a_recipe_names_kernels_from_its_folder_and_the_command_line_wins(pixmill):
    Path("recipes").mkdir()
    Path("recipes/k.txt").write_text("1 0 0")
    recipe = (
        '\ufeffsteps = ["filter:k.txt:border=wrap"]\r\nformat = "npy"\r\nmax-pixels = 999\r\nquiet = true\r\n'
    )
    Path("recipes/r.toml").write_text(recipe)
    assert pixmill("run in out --recipe recipes/r.toml --format bmp") == (0, "", "")
    assert list(tree(Path("out"))) == ["a.bmp"]
    assert np.array_equal(pixels_of("out/a.bmp"), np.roll(noise(), 1, axis=1))
    assert "box 5x5" in pixmill("run in out blur:5 --recipe recipes/r.toml --dry-run")[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("qualty = 3", "did you mean"),
        ('seed = "x"', "--seed must be"),
        ("steps = [3]", "list"),
        ("a b", "line 1"),
        ("", "holds no steps"),
    ],
)
def test_a_bad_recipe_is_named(pixmill, text, message):
    Path("r.toml").write_text(text)
    code, _, err = pixmill("run in out --recipe r.toml")
    assert (code, "r.toml: " in err, message in err) == (2, True, True)


def test_without_a_terminal_progress_is_a_plain_line(pixmill, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    assert "\n1 of 1 frame (100%)\n" in pixmill("run in out --device cpu")[2]


def test_on_a_terminal_progress_is_a_bar(pixmill, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "\r  0%|" in pixmill("run in out --device cpu")[2]


def test_steps_lists_all_and_explains_each(pixmill):
    listing = pixmill("steps")[1]
    for step in STEPS:
        explanation = pixmill(f"steps {step.name}")[1]
        assert step.name in listing and step.example in explanation
        assert all(f"  {argument.key} (" in explanation for argument in step.arguments())


def test_the_reference_page_is_current(pixmill):
    page = Path(__file__).parents[2] / "docs/steps.md"
    assert page.read_text() == pixmill("steps --markdown")[1], "run: pixmill steps --markdown > docs/steps.md"


def test_doctor_gives_a_mend_for_all_that_is_missing(pixmill):
    sections = json.loads(pixmill("doctor --json")[1])
    assert all(bool(row["found"]) != bool(row["mend"]) for rows in sections.values() for row in rows)
    assert np.__version__ in pixmill("doctor")[1]


def test_version(pixmill):
    code, out, _ = pixmill("--version")
    assert (code, out.split()[0]) == (0, "pixmill")


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [COMMAND[0], "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and not imported & {"numpy", "numba", "cupy", "av"}
    assert "doctor" in done.stdout


WORDS = st.sampled_from(
    [*"0123x,/=:.-", "nan", "1e99", "true", "random", "auto", "\0", "\u0663", " ", ".npy"]
)


@given(st.sampled_from(STEPS), st.data())
def test_any_step_text_is_read_or_refused_by_name(step, data):
    keys = st.sampled_from(["", *(f"{argument.key}=" for argument in step.arguments())])
    parts = data.draw(st.lists(st.tuples(keys, st.lists(WORDS, max_size=4).map("".join)), max_size=3))
    try:
        assert isinstance(parse_step(":".join([step.name, *map("".join, parts)])), step)
    except PixmillError as error:
        assert str(error).startswith(f"{step.name}: ")
