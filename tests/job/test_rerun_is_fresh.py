"""Whatever went before, a run with --prune leaves what a first run would, and a second run does nothing."""

import random

import numpy as np
import pytest
import tifffile
from job.folders import noise, run_here, save, tree

STEPS = [
    [],
    ["tile:16"],
    ["keep:min-side=22", "crop:16:pos=random"],
    ["resize:16", "rescale:p1,p99"],
    ["resize:16", "normalize:mean=auto"],
]
OPTIONS = {"copies": 2, "seed": 1, "depth": 8, "pack": "tar", "as_stored": True, "color": "gray"}


def deep(src, number, seed):
    pixels = np.random.default_rng(seed).integers(0, 4000, (20 + 4 * (number % 2), 30, 3), np.uint16)
    src.mkdir(exist_ok=True)
    tifffile.imwrite(src / f"{number}.tif", pixels, photometric="rgb")


def labelled(src, number, seed):
    shape = 20 + 4 * (number % 2), 30
    save(src / f"images/{number}.jpg", noise(seed, (*shape, 3)))
    save(src / f"masks/{number}.png", noise(seed, shape) % 3)
    (src / "labels").mkdir(exist_ok=True)
    (src / f"labels/{number}.txt").write_text(f"{seed % 3} 0.5 0.5 0.4 0.4\n")


def visible(folder):
    return {name: data for name, data in tree(folder).items() if "/." not in f"/{name}"}


def assert_as_fresh(src, dst, fresh, steps, **options):
    assert not run_here(src, dst, steps, prune=True, **options).failures
    run_here(src, fresh, steps, **options)
    assert visible(dst) == visible(fresh)
    before, again = tree(dst), run_here(src, dst, steps, **options)
    assert (again.done, again.failed, again.stale) == (0, 0, []) and tree(dst) == before


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("make", [deep, labelled])
def test_after_any_change(src, dst, tmp_path, make, seed):
    chance, steps, options = random.Random(seed), STEPS[-1], {}
    for number in range(3):
        make(src, number, seed)
    for turn, change in enumerate(chance.sample(["input", "delete", "steps", "option"] * 3, 12)):
        if change == "input":
            make(src, chance.randrange(5), 10 + turn)
        elif change == "delete":
            for path in list(src.rglob(f"{chance.randrange(2, 5)}.*")):
                path.unlink()
        elif change == "steps":
            steps = chance.choice(STEPS)
        elif not options.pop(name := chance.choice(list(OPTIONS)), None):
            options[name] = OPTIONS[name]
        assert_as_fresh(src, dst, tmp_path / f"fresh{turn}", steps, **options)


def test_after_inputs_have_become_masks(src, dst, tmp_path):
    labelled(src, 0, 0)
    run_here(src, dst, format="npy", masks="none")
    assert_as_fresh(src, dst, tmp_path / "fresh", [], format="npy")


def test_after_a_pack_is_given_a_layout(src, dst, tmp_path):
    deep(src, 0, 0)
    run_here(src, dst, format="npy", pack="tar")
    assert_as_fresh(src, dst, tmp_path / "fresh", [], format="npy", pack="tar", layout="chw")


def test_an_input_that_has_gone_does_not_shield_the_result_of_other_steps(src, dst):
    save(src / "a.jpg", noise())
    run_here(src, dst, format="npy")
    (src / "a.jpg").rename(src / "a.png")
    run_here(src, dst, format="npy", prune=True)
    assert run_here(src, dst, ["crop:64"], format="npy").set_aside == ["a.npy"]
