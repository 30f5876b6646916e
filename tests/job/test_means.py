import json

import numpy as np
import pytest
from job.folders import counts, fill, noise, run_here, save, tree

from pixmill.engine import PixmillError, run
from pixmill.engine.job import means

pytestmark = pytest.mark.workers("threads")


@pytest.mark.workers("processes")
def test_auto_is_the_mean_and_std_of_all_pixels_and_can_be_typed_again(src, dst, tmp_path, device):
    pictures = [noise(1, (9, 40, 3)) // 2, noise(2, (30, 20, 3)), noise(3, (12, 12, 1))]
    for number, pixels in enumerate(pictures):
        save(src / f"{number}.png", pixels.squeeze())
    (src / "broken.png").touch()
    summary = run(src, dst, ["cmn:10x20:at=0,0:outside=pad:mean=auto:unit=1"], device, workers=2)
    kept = np.concatenate(
        [np.broadcast_to(each, (*each.shape[:2], 3))[:20, :10].reshape(-1, 3) for each in pictures]
    )
    assert counts(summary) == (3, 0, 1)
    assert np.allclose([summary.mean, summary.std], [kept.mean(0) / 255, kept.std(0) / 255], rtol=1e-6)
    (measured,) = json.loads((dst / means.FILE_NAME).read_text())["measured"].values()
    run(src, tmp_path / "typed", [measured["step"]], "cpu", workers=1)
    assert tree(tmp_path / "typed").items() < tree(dst).items()


def test_shards_agree_and_a_rerun_does_not_measure_again(src, dst, tmp_path, monkeypatch):
    fill(src, "a.png", "b.png", "c.png", "d.png")
    steps = ["crop:9:pos=random", "normalize:mean=auto"]
    run(src, tmp_path / "whole", steps, "cpu", workers=1)
    for part in range(2):
        run(src, dst, steps, "cpu", workers=1, shard=f"{part}/2")
    assert tree(dst) == tree(tmp_path / "whole")
    monkeypatch.delattr(means, "_measure")
    summary = run(src, dst, steps, "cpu")
    assert (counts(summary), summary.stale, len(summary.mean)) == ((0, 4, 0), [], 3)


def test_a_flat_set_becomes_zeros_and_an_unreadable_one_is_refused(src, dst):
    save(src / "a.png", np.full((4, 4), 7, np.uint8))
    run(src, dst, ["normalize:mean=auto"], "cpu")
    assert not np.load(dst / "a.npy").any()
    (src / "a.png").write_bytes(b"")
    with pytest.raises(PixmillError, match=r"no input to measure; the first, a\.png"):
        run(src, dst, ["normalize:mean=auto"], "cpu")


@pytest.mark.parametrize(
    ("step", "mend"),
    [
        ("normalize:mean=0.485,0.456,0.406:std=0.229", ["add unit=1"]),
        ("cmn:8:mean=124:std=58:unit=1", ["leave unit out"]),
        ("normalize:mean=0.5:std=0.5:unit=1", []),
        ("normalize:std=255", []),
        ("normalize:preset=imagenet", []),
    ],
)
def test_a_mean_in_the_other_unit_gets_a_warning(src, dst, step, mend):
    warnings = run(fill(src, "a.png"), dst, [step], "cpu", dry_run=True).warnings
    assert [warning.partition("; ")[2] for warning in warnings] == mend


def deep(seed, dtype, gain, offset=0, channels=5):
    return (noise(seed, (20, 30, channels)).astype(float) * gain + offset).astype(dtype)


@pytest.mark.parametrize("unit", ["", ":unit=1", ":unit=255", ":unit=own"])
@pytest.mark.parametrize(
    "arrays",
    [
        [deep(1, "uint16", 16), deep(2, "uint16", 3)],
        [deep(1, "uint16", 257), deep(2, "uint8", 0.5)],
        [deep(1, "int16", 9, -1000), deep(2, "int8", 0.5, -99), deep(3, "float16", 0.01)],
        [deep(1, "int32", 1, 2**30 + 77), deep(2, "int32", 0.5, 2**30)],
        [deep(1, "float32", 1e-9, channels=1)],
    ],
)
def test_auto_centres_every_type_and_can_be_typed_again(src, dst, tmp_path, arrays, unit):
    for number, array in enumerate(arrays):
        save(src / f"{number}.npy", array)
    run_here(src, dst, [f"normalize:mean=auto{unit}"])
    results = np.stack([np.load(dst / f"{number}.npy") for number in range(len(arrays))]).astype(float)
    assert np.allclose(results.mean((0, 2, 3)), 0, atol=1e-5) and np.allclose(results.std((0, 2, 3)), 1)
    (measured,) = json.loads((dst / means.FILE_NAME).read_text())["measured"].values()
    run_here(src, tmp_path / "typed", [measured["step"]])
    assert tree(tmp_path / "typed").items() < tree(dst).items()
    assert run_here(src, dst, [f"normalize:mean=auto{unit}"]).unchanged == len(arrays)


def test_auto_leaves_out_nan_and_refuses_types_without_a_common_white(src, dst):
    values = deep(1, "float32", 3, channels=1)
    values[:9] = np.nan
    save(src / "a.npy", values)
    summary = run_here(src, dst, ["normalize:mean=auto"])
    assert summary.mean + summary.std == pytest.approx([values[9:].mean(), values[9:].std()])
    save(src / "b.png", noise())
    with pytest.raises(PixmillError, match=r"float32 and uint8, which have no common white.*rescale"):
        run_here(src, dst, ["normalize:mean=auto"])
