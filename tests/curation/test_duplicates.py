import shutil

import numpy as np
import pytest
from curation.sets import scene
from job.folders import noise, save
from lookalikes import CHANGES, KINDS, encoded, typed, view
from PIL import Image, ImageDraw
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from skimage.data import coffee

from pixmill.engine.chain import Chain
from pixmill.engine.curation.duplicates import find_duplicates
from pixmill.engine.curation.matching import components
from pixmill.engine.curation.survey import Survey
from pixmill.engine.inputs import find_inputs
from pixmill.engine.job.dispatch import Dispatcher
from pixmill.engine.job.ledger import Ledger
from pixmill.engine.job.pools.inline import InlinePool
from pixmill.engine.job.summary import Observer, Summary
from pixmill.engine.options import Options
from pixmill.engine.settings import Settings
from pixmill.engine.sources import open_source


def surveyed(folder):
    options = Options(device="cpu", workers=1, masks=("none",))
    settings, source = Settings(Chain([]), options), open_source(folder)
    with InlinePool(settings, 1) as pool:
        inputs = find_inputs(str(folder), source, settings)
        survey = Survey(source, inputs, options, Dispatcher(pool, settings, Observer()))
        indices = np.arange(len(inputs.listing.names))
        survey.measure(indices.tolist(), Ledger(Summary(), Observer()))
        groups = find_duplicates(survey, indices).groups()
    return survey.measures, [[inputs.listing.names[index] for index in group] for group in groups]


@pytest.mark.parametrize("kind", KINDS)
def test_copies_are_found_among_lookalikes(tmp_path, kind):
    random = np.random.default_rng(0)
    for number in range(20):
        KINDS[kind](random).save(tmp_path / f"{number}.jpg", quality=90)
    for number, change in enumerate(CHANGES.values()):
        change(Image.open(tmp_path / f"{number}.jpg")).save(tmp_path / f"{number}_copy.jpg", quality=90)
    _, groups = surveyed(tmp_path)
    assert list(map(sorted, groups)) == [[f"{n}.jpg", f"{n}_copy.jpg"] for n in range(len(CHANGES))]


def test_the_jpeg_of_a_saturated_picture_is_its_copy(tmp_path):
    vivid = Image.fromarray(np.clip(coffee() * 1.3, 0, 255).astype(np.uint8))
    vivid.save(tmp_path / "a.png")
    vivid.save(tmp_path / "b.jpg")
    assert surveyed(tmp_path)[1] == [["a.png", "b.jpg"]]


def test_pages_that_differ_in_a_word_are_no_copies(tmp_path):
    letters = np.random.default_rng(0).integers(26, size=(40, 64))
    for number in range(4):
        letters[20, 30:33] = number * 7
        typed(letters).save(tmp_path / f"{number}.png", compress_level=1)
    assert surveyed(tmp_path)[1] == []


def test_forms_that_differ_in_a_digit_are_no_copies(tmp_path):
    for number in range(10):
        form = Image.new("L", (850, 1100), 255)
        for y in range(200, 900, 33):
            ImageDraw.Draw(form).text((110, y), f"Item {y}", 0)
        ImageDraw.Draw(form).text((600, 120), f"Invoice 202400{number}", 0)
        form.save(tmp_path / f"{number}.jpg", quality=90)
    form.save(tmp_path / "9_copy.jpg", quality=95)
    assert list(map(sorted, surveyed(tmp_path)[1])) == [["9.jpg", "9_copy.jpg"]]


def test_a_small_thing_on_a_plain_ground_has_copies(tmp_path):
    icon = Image.new("L", (128, 128), 255)
    ImageDraw.Draw(icon).ellipse((57, 57, 70, 70), 0)
    icon.save(tmp_path / "a.png")
    icon.save(tmp_path / "b.jpg", quality=50)
    assert len(surveyed(tmp_path)[1]) == 1


def test_twelve_bits_in_sixteen_are_told_apart(tmp_path):
    for number in range(4):
        scan = scene(0, 2)[..., 0].astype(np.uint16) * 12
        scan[40:56, 24 * number :][:, :16] += 150
        scan[5, 5] = 65535
        save(tmp_path / f"{number}.png", scan)
    save(tmp_path / "3_copy.png", scan[:, ::-1])
    assert list(map(sorted, surveyed(tmp_path)[1])) == [["3.png", "3_copy.png"]]


def test_a_plain_product_in_other_shades_is_no_copy(tmp_path):
    colours = [(0, 0, 0), (30, 30, 30), (100, 100, 100), (120, 120, 120), (160, 40, 40), (192, 48, 48)]
    for number, colour in enumerate([*colours, (40, 100, 40), (40, 100, 56)]):
        picture = Image.new("RGB", (240, 240), "white")
        ImageDraw.Draw(picture).ellipse((60, 40, 180, 200), colour)
        picture.save(tmp_path / f"{number}.jpg", quality=90)
    CHANGES["20% darker"](Image.open(tmp_path / "5.jpg")).save(tmp_path / "5_copy.jpg")
    assert list(map(sorted, surveyed(tmp_path)[1])) == [["5.jpg", "5_copy.jpg"]]


def test_the_largest_leads_all_its_copies(tmp_path):
    picture = view(np.random.default_rng(1))
    picture.save(tmp_path / "z.png")
    for number in range(12):
        encoded(picture.resize((200 + 10 * number, 150)), 80).save(tmp_path / f"{number}.png")
    shutil.copy(tmp_path / "0.png", tmp_path / "again.png")
    (group,) = surveyed(tmp_path)[1]
    assert (group[0], len(group)) == ("z.png", 14)


def test_the_ends_of_a_slow_change_are_no_copies(tmp_path):
    random = np.random.default_rng(2)
    first, last = view(random, (96, 72)), view(random, (96, 72))
    for number in range(60):
        Image.blend(first, last, number / 59).save(tmp_path / f"{number:02}.png")
    numbers = [[int(name[:2]) for name in group] for group in surveyed(tmp_path)[1]]
    assert numbers and max(map(np.ptp, numbers)) < 30


def test_data_stacks_and_flat_pictures_must_be_equal_files(tmp_path):
    specks = np.zeros((2, 600, 600), np.uint8)
    specks[0, 5, 5] = specks[1, 300, 9] = 1
    for name, pixels in zip("abc", specks[[0, 1, 0]], strict=True):
        save(tmp_path / f"flat_{name}.bmp", pixels)
    for name, offset in zip("abc", (0, 5, 0), strict=True):
        save(tmp_path / f"depth_{name}.npy", noise().astype(np.float32) + offset)
    for name, seed in zip("abc", (1, 2, 1), strict=True):
        pages = [Image.fromarray(noise(each)) for each in (0, seed)]
        pages[0].save(tmp_path / f"stack_{name}.tif", save_all=True, append_images=pages[1:])
    found = [[f"{kind}_{name}.{suffix}" for name in "ac"] for kind, suffix in SUFFIXES.items()]
    assert surveyed(tmp_path)[1] == found


SUFFIXES = {"depth": "npy", "flat": "bmp", "stack": "tif"}


def test_types_and_channels_show_the_same_picture(tmp_path):
    grey = np.asarray(view(np.random.default_rng(3)).convert("L"))
    save(tmp_path / "a.png", grey)
    save(tmp_path / "b.png", grey.astype(np.uint16) * 257)
    save(tmp_path / "c.png", np.dstack([grey] * 3 + [np.full_like(grey, 255)]))
    (tmp_path / "d.png").write_bytes(b"damaged")
    measures, (group,) = surveyed(tmp_path)
    assert sorted(group) == ["a.png", "b.png", "c.png"]
    assert measures[["is_read", "width", "height"]].tolist() == [(True, 400, 300)] * 3 + [(False, 0, 0)]


def test_components_are_scipys():
    pairs = np.random.default_rng(0).integers(500, size=(300, 2))
    _, labels = connected_components(coo_array((np.ones(300), pairs.T), (500, 500)), directed=False)
    assert components(pairs, 500).tolist() == np.unique(labels, return_index=True)[1][labels].tolist()
