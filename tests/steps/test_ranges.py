"""Ranges and chances, which any step may have."""

import json
from dataclasses import dataclass, replace

import numpy as np
import pytest
from chains import assert_same
from oracles import noise, typed_noise
from PIL import Image
from random_ops import run_plan

from pixmill.engine import Blur, PerSample, Pipeline, PixmillError, Range, run
from pixmill.engine.batch import Batch, Rows, sample_seeds
from pixmill.engine.chain import Chain
from pixmill.engine.steps import find_step
from pixmill.engine.steps.base import SameSize, argument
from pixmill.engine.steps.ranges import ranged, varying
from pixmill.engine.steps.values import number, several, whole
from pixmill.kernels import cpu
from pixmill.kernels.ops import Form


@dataclass(frozen=True, eq=False)
class Drawing(SameSize):
    real: object = argument(varying(number(-9, 9)), "", default=0)
    odd: object = argument(varying(whole(1, 99), stride=2), "", default=1)
    pair: object = argument(several(ranged(number(), count=3), "X,Y"), "", default=(0,))

    def apply(self, batch):
        return batch


def batch_of(count, channels=3, dtype="uint8"):
    form = Form(np.tile([1, 9, 11], (count, 1)), channels, np.dtype(dtype))
    return Batch.of("image", form, Rows.of(sample_seeds(0, map(str, range(count)))))


def columns(step, batch):
    return Chain([step]).apply(batch).draws[0].columns


def test_ranges_are_uniform_and_independent():
    drawn = columns(Drawing("-1..3", Range(3, 9), "0..1,0..1"), batch_of(4000))
    assert np.abs(np.sort(drawn["real"]) - np.linspace(-1, 3, 4000)).max() < 0.15
    for values, column in [([3, 5, 7, 9], drawn["odd"]), ([0, 0.5, 1], drawn["pair"][:, 1])]:
        found, counts = np.unique(column, return_counts=True)
        assert found.tolist() == values
        assert np.allclose(counts, 4000 / len(values), rtol=0.1)
    assert np.abs(np.corrcoef([drawn["real"], drawn["odd"], *drawn["pair"].T]) - np.eye(4)).max() < 0.06


def test_a_draw_depends_on_no_other_row_or_argument():
    among = columns(Drawing("0..1", "3..9", p=0.5), batch_of(50))["real"]
    assert columns(Drawing("0..1"), batch_of(50).take(np.array([31])))["real"] == among[31]


def test_each_sample_may_have_its_own_number_or_range():
    first, second, third = columns(Drawing(PerSample([1, "2..3", 4])), batch_of(3))["real"]
    assert (first, third) == (1, 4)
    assert 2 < second < 3


def test_a_range_is_spelled_as_it_is_typed():
    assert str(Drawing(Range(-1, 0.5), "3..3", p=0.5)) == "step:real=-1..0.5:odd=3:p=0.5"
    assert not Drawing("2..2").is_random


@pytest.mark.parametrize("text", ["1..", "..1", "1..2..3", "1...5", "0..10", "nan..1", "1-2", (1, 2)])
def test_a_bad_range_is_refused(text):
    with pytest.raises(PixmillError, match=r"real must be a number from -9 to 9, or a range A\.\.B"):
        Drawing(text)


def test_a_falling_range_is_refused():
    with pytest.raises(PixmillError, match=r"real: a range has its lower end first; write -1\.\.2"):
        Drawing("2..-1")


STEPS = ["blur:3", "gaussian:1", "filter:sharpen", "equalize", "flip:xy", "bands:2,1,0"]


@pytest.mark.parametrize("dtype", ["uint8", "int16"])
@pytest.mark.parametrize("step", [*STEPS, "rescale:p9,p90:dtype={}"])
def test_a_step_with_a_chance_is_done_or_left_out(device, step, dtype):
    step, samples = step.format(dtype), [typed_noise(dtype, 9, 8 + n, 3) for n in range(12)]
    results = Pipeline(["flip:y", f"{step}:p=0.5", "crop:6"], device)(samples)
    done, plain = (Pipeline(["flip:y", *steps, "crop:6"], "cpu")(samples) for steps in ([step], []))
    is_done = [np.array_equal(*pair) for pair in zip(results, done, strict=True)]
    assert 0 < sum(is_done) < 12
    assert_same(results, [(done if each else plain)[n] for n, each in enumerate(is_done)])


@pytest.mark.parametrize("marks", [{"alpha": True}, {"nodata": 7}])
def test_samples_that_are_left_out_keep_their_transparent_and_missing_pixels(marks):
    samples = [noise(1, 9, 11, 4) // 32] * 2
    batch = Chain([Blur(3, p=PerSample([0, 1]))]).apply(replace(batch_of(2, 4), **marks))
    always = Chain([Blur(3)]).apply(replace(batch_of(2, 4), **marks))
    assert_same(cpu.run(batch.plan, samples), [samples[0], cpu.run(always.plan, samples)[1]])


def test_points_flip_by_chance(device):
    flipped = Pipeline(["coord-flip:p=0.25"], device)(np.zeros((400, 1, 2), np.float32), seed=3)
    assert 70 < flipped.sum() < 130


@pytest.mark.parametrize(
    ("step", "changed"), [("bands:0", "channels"), ("rescale:0,9:dtype=float32", "type")]
)
def test_a_chance_needs_a_result_like_the_input(step, changed):
    with pytest.raises(PixmillError, match=f"p needs .* changes the {changed}"):
        Pipeline([f"{step}:p=0.5"], "cpu")([noise(4, 4, 3)])


def test_the_report_says_how_to_make_each_output(src, dst, tmp_path):
    src.mkdir()
    Image.fromarray(picture := noise(20, 30, 3)).save(src / "a.png")
    steps, report = ["crop:9:pos=random", "flip:y", "blur:3:p=0.5"], tmp_path / "report.jsonl"
    run(src, dst, steps, device="cpu", copies=6, report=report, workers=1)
    line = json.loads(report.read_text())
    assert [each["output"] for each in line["draws"]] == line["outputs"]
    assert {each["steps"][1]["applied"] for each in line["draws"]} == {False, True}
    for each in line["draws"]:
        crop, blur = each["steps"]
        again = ["crop:9:at={},{}".format(*crop["at"]), "flip:y", f"blur:3:p={blur['applied']:d}"]
        assert_same([np.asarray(Image.open(dst / each["output"]))], Pipeline(again, "cpu")([picture]))


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [("blur", "1..6"), ("blur", "3..9x1"), ("blur", "1..131"), ("gaussian", "0.1..2"), ("gaussian", "1..20")],
)
def test_a_drawn_window_gives_the_bytes_of_a_fixed_one(device, name, text, dtype):
    samples = [typed_noise(dtype, 1, 9, 11, 3)] * 12
    batch = Chain([f"{name}:{text}"]).apply(batch_of(12, dtype=dtype))
    (drawn,) = batch.draws[0].columns.values()
    fixed = [Pipeline([find_step(name)(value)], "cpu")(samples[:1])[0] for value in drawn]
    assert len(np.unique(drawn, axis=0)) > 2
    assert_same(run_plan(batch.plan, samples, device), fixed)
