import io
import os

import pytest
from labels.layouts import find
from labels.sets import put
from sources.archives import picture, write

from pixmill.engine import PixmillError

NAMES = ["a.jpg", "cats/a.png", "cats/old/b.jpg", "dogs/cats/c.png", "dogs/scan [1].png"]


@pytest.fixture(autouse=True)
def _files(src, monkeypatch):
    for name in NAMES:
        put(src / name, "")
    monkeypatch.chdir(src.parent)


def chosen(src, **options):
    inputs = find(src, **options)
    assert inputs.listing.names == NAMES
    return [number for number, name in enumerate(NAMES) if inputs.chosen(name)]


@pytest.mark.parametrize(
    ("glob", "numbers"),
    [
        ("*.jpg", [0, 2]),
        ("a.*", [0, 1]),
        ("cats", [1, 2, 3]),
        ("cats/", [1, 2, 3]),
        ("./cats", [1, 2]),
        ("cats/*.png", [1]),
        ("cats/**", [1, 2]),
        ("cats/**/*.???", [1, 2]),
        ("**/cats/*.png", [1, 3]),
        ("**/*.jpg", [0, 2]),
        ("src/dogs/*.png", [4]),
        ("[!a-b].{png,jpg}", [3]),
        ("scan [1].png", [4]),
    ],
)
def test_globs(src, glob, numbers):
    assert chosen(src, include=glob) == numbers
    assert chosen(src, exclude=glob) == sorted({0, 1, 2, 3, 4} - set(numbers))


def test_choices_combine_and_there_may_be_none(src, tmp_path):
    listed = put(tmp_path / "list", "\n".join(NAMES[1:]))
    assert chosen(src, include=["*.jpg", "*.png"], exclude=["old", "c.*"], files_from=listed) == [1, 4]
    assert find(src).chosen is None


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff./a.jpg\r\n\r\n dogs\\scan [1].png \r\n",
        "src/a.jpg\0./src/dogs/scan [1].png\0",
        'SRC/a.jpg\n"SRC/dogs/scan [1].png"',
    ],
)
def test_lists_as_people_make_them(src, monkeypatch, text):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.replace("SRC", str(src)).encode())))
    assert chosen(src, files_from="-") == [0, 4]


def test_a_listed_file_that_is_no_input_fails_unless_its_folder_is_out_of_reach(src, tmp_path):
    for name in ("lost", "other"):
        os.symlink("/unmounted", src / name)
    inputs = find(src, files_from=put(tmp_path / "list", "a.jpg\nsrc/typo.png\nlost/a.png\n"))
    faults = {
        name: fault.is_outage for name, fault in inputs.listing.unreadable.items() if inputs.chosen(name)
    }
    assert faults == {"typo.png": False, "lost/": True}


def test_a_folder_out_of_reach_is_chosen_if_it_may_hold_a_match(src):
    os.symlink("/unmounted", src / "lost")
    choices = [{"include": "*.jpg"}, {"include": "lost/a/*"}, {"include": "cats/*"}, {"exclude": "lost"}]
    assert [find(src, **options).chosen("lost/") for options in choices] == [True, True, False, False]


@pytest.mark.parametrize(
    ("options", "text", "cause"),
    [
        ({"include": "*.gif"}, "", "--include: none of the inputs"),
        ({"include": "[z-a]"}, "", "bad character range"),
        ({"files_from": "list"}, "", "--files-from: none of the inputs"),
        ({"files_from": "list"}, "typo.png", r"typo\.png is none of them"),
        ({"files_from": "list"}, "a.jpg".encode("utf-16"), "save it as UTF-8"),
        ({"files_from": "absent"}, "", "absent: No such file"),
    ],
)
def test_choosing_nothing_is_refused(src, tmp_path, options, text, cause):
    put(tmp_path / "list", text)
    with pytest.raises(PixmillError, match=cause):
        find(src, **options)


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({"include": "*.tar"}, ["0.png", "1.png"]),
        ({"include": "./01.tar"}, ["1.png"]),
        ({"include": "*.png", "exclude": "00.*"}, ["1.png", "loose.png"]),
    ],
)
def test_an_archive_stands_for_its_members(tmp_path, options, wanted):
    for number in range(2):
        write(tmp_path / f"shards/0{number}.tar", {f"{number}.png": picture(number)})
    put(tmp_path / "shards/loose.png", "")
    inputs = find(tmp_path / "shards", **options)
    assert list(filter(inputs.chosen, inputs.listing.names)) == wanted
