"""Help, completion, and what a newcomer is told who guesses."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from job.folders import fill

from pixmill.cli import doctor
from pixmill.cli.app import run_command
from pixmill.cli.completion import STEP_WORDS
from pixmill.cli.help import PURPOSES
from pixmill.cli.main import main
from pixmill.engine import PixmillError
from pixmill.engine.options import OPTIONS, spelled
from pixmill.engine.steps import STEPS, find_step, guesses, parse_step
from pixmill.kernels.cuda import probe


def test_help_has_every_option_of_a_run_under_a_purpose(pixmill):
    grouped = pixmill("run --help")[1].partition(f"\n{next(iter(PURPOSES))}:\n")[2]
    listed = re.findall(r"^  (--[\w-]+)", grouped, re.MULTILINE)
    assert sorted(listed) == sorted([*map(spelled, OPTIONS), "--json", "--quiet"])


def test_help_describes_commands_whole(pixmill):
    commands = " ".join(pixmill("--help")[1].partition("Commands:")[2].split())
    assert "..." not in commands and "and how to add what is missing." in commands


@pytest.mark.parametrize(
    ("line", "offers"),
    [
        ("pixmill d", "diff doctor"),
        ("pixmill run ", ""),
        ("pixmill run --device cpu in g", ""),
        ("pixmill run --quiet in 'my out' ga", "gaussian"),
        ("pixmill run in out flip blur:5:", "blur:5:anchor= blur:5:border= blur:5:fill= blur:5:p="),
        ("pixmill run in out blur:5:border=w", "blur:5:border=wrap"),
        ("pixmill run in out filter:sh", "filter:sharpen"),
        ("pixmill stats in crop:9:pos=", "crop:9:pos=random"),
        ("pixmill steps le", "letterbox"),
        ("pixmill run in out --dr", "--drawn-on --draft --dry-run"),
        ("pixmill run in out --pack ", "npy tar"),
        ("pixmill run in out --device=c", "--device=cpu"),
        ("pixmill run in out --report ", ""),
        ("pixmill run 'my ph", ""),
    ],
)
def test_completion(capsys, line, offers):
    with pytest.raises(SystemExit):
        run_command(["completion", f"--line={line}"])
    assert capsys.readouterr().out.split() == offers.split()


def test_bash_completes_within_a_step_and_loads_no_numpy(pixmill):
    script = f"""
        pixmill() {{ {shlex.quote(sys.executable)} -X importtime -m pixmill.cli "$@"; }}
        {pixmill("completion bash")[1]}
        COMP_LINE='pixmill run in out blur:5:border=c' COMP_POINT=34
        _pixmill pixmill c =
        echo "${{COMPREPLY[@]}}"
    """
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert done.stdout == "clamp constant\n" and "typer" in done.stderr and "numpy" not in done.stderr


def test_the_words_of_completion_are_current_and_valid(pixmill):
    assert STEP_WORDS.read_text() == pixmill("steps --words")[1], (
        "run: pixmill steps --words > cli/step_words.json"
    )
    for argument in (each for step in STEPS for each in step.arguments()):
        assert all(argument.value.read(word) is not None for word in argument.value.words)


@pytest.mark.parametrize(
    ("guess", "advice"),
    [
        ("grayscale", "write gray,"),
        ("sharpen", "write filter:sharpen,"),
        ("center-crop:224", "write crop:224,"),
        ("RandomResizedCrop:224", "write random-crop:224,"),
        ("RandomHorizontalFlip", "write flip:x,"),
        ("resize=224", "as in resize:224"),
        ("224", "as in resize:224"),
        ("resize:640,480", "width first, as in 640x480"),
        ("blur:5:border=reflect", "write reflect1001 for OpenCV's and SciPy's"),
        ("pad:9:border=replicate", "write clamp"),
    ],
)
def test_a_guess_is_shown_the_way(guess, advice):
    with pytest.raises(PixmillError, match=advice):
        parse_step(guess)


def test_all_advice_names_a_step():
    for text in guesses._OTHER_NAMES:
        assert parse_step(text) if ":" in text else find_step(text)


@pytest.mark.parametrize("step", ["resize", "crop", "letterbox", "tile"])
def test_a_square_may_be_written_with_a_comma(step):
    assert str(parse_step(f"{step}:224,224")) == str(parse_step(f"{step}:224x224"))


@pytest.mark.parametrize(
    "line",
    [
        "run in/*.png out",
        "run in/a.png in/b.png out flip",
        "run in/a.png in/b.png in/c.png out",
        "run in/b.png in/c.png",
        "preview in/a.png in/b.png sheet.png",
        "stats in/cats/a.png in/b.png",
        "check in/a.png in/b.png",
    ],
)
def test_a_pattern_as_src_is_shown_include(pixmill, line):
    fill(Path("in"), "b.png", "c.png", "cats/a.png")
    code, _, error = pixmill(line)
    assert code == 2 and "write in --include '*.png'" in error and not Path("out").exists()


def test_a_range_of_shards_is_a_pattern(pixmill):
    Path("part-01.tar").touch()
    code, _, error = pixmill("run part-{00..09}.tar out")
    assert code == 2 and "write . --include 'part-*.tar'" in error


def test_a_name_with_a_star_is_no_pattern(pixmill):
    fill(Path("a*"), "a.png")
    assert pixmill("run a* out filter:1,2/3,4 --device cpu --dry-run")[0] == 0


@pytest.mark.parametrize("cause", ["no NVIDIA driver is installed", "pip install 'pixmill[gpu-cuda12]'"])
def test_doctor_advises_a_gpu_extra_only_if_the_driver_calls_for_it(pixmill, monkeypatch, cause):
    def find_gpus():
        raise probe.NoGpu(cause)

    monkeypatch.setattr(probe, "find_gpus", find_gpus)
    monkeypatch.setattr(doctor, "version_of", lambda name: None)
    rows = [row for rows in json.loads(pixmill("doctor --json")[1]).values() for row in rows]
    assert [row["mend"] for row in rows if "gpu" in str(row).lower()] == [cause]


def test_windows_gets_one_line(monkeypatch, capsys):
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="2"):
        patch.setattr(sys, "platform", "win32")
        main()
    (line,) = capsys.readouterr().err.splitlines()
    assert "WSL" in line
