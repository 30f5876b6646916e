import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pixmill.engine.chain import Chain
from pixmill.engine.options import Options
from pixmill.engine.settings import Settings
from pixmill.engine.sinks.naming import name_outputs, tagged


def names_for(sources, format=None, copies=1):
    settings = Settings(Chain([]), Options(format=format))
    names = name_outputs(sources, list(map(settings.route, sources)), int(copies > 1))
    tags = [f"_{copy}" for copy in range(copies)] if copies > 1 else [""]
    return [
        [tagged(file, tag) for tag in tags if file] + [folder + tag for tag in tags if folder]
        for file, folder in zip(names.targets, names.folders, strict=True)
    ]


@pytest.mark.parametrize(
    ("sources", "format", "expected"),
    [
        (["a.jpg", "a.png", "b.png"], "npy", ["a.jpg.npy", "a.png.npy", "b.npy"]),
        (["a.bmp", "a.jpg"], "jpg", ["a.bmp.jpg", "a.jpg"]),
        (["A.jpg", "a.jpg"], None, ["A.jpg", "a~2.jpg"]),
        (["e\u0301.png", "\u00e9.png"], None, ["e\u0301.png", "\u00e9~2.png"]),
        (["a.JPEG", "a.png"], None, ["a.JPEG", "a.png"]),
        (["a.mp4", "a.png"], "jpg", ["a", "a.jpg"]),
        (["a.mov", "a.mp4"], "jpg", ["a.mov", "a.mp4"]),
        (["a.mp4", "a/b.jpg"], "jpg", ["a.mp4", "a/b.jpg"]),
        (["a.jpg", "a.npy/b.jpg"], "npy", ["a.jpg.npy", "a.npy/b.npy"]),
    ],
)
def test_names(sources, format, expected):
    assert [names[0] for names in names_for(sources, format)] == expected


STEMS = st.sampled_from(["a", "A", "a_0", "a~2", "a.jpg", "a.png", "a_1.jpg", "\u00e9", "e\u0301"])
SUFFIXES = st.sampled_from([".jpg", ".JPG", ".png", ".gif", ".mp4", ".npy"])
SOURCES = st.builds(
    lambda parts, suffix: "/".join(parts) + suffix, st.lists(STEMS, min_size=1, max_size=2), SUFFIXES
)


@given(st.sets(SOURCES, min_size=1, max_size=30), st.sampled_from([None, "jpg", "npy"]), st.integers(1, 2))
def test_no_output_is_another_or_lies_inside_another(sources, format, copies):
    outputs = [name for names in names_for(sorted(sources), format, copies) for name in names]
    keys = [unicodedata.normalize("NFC", name).lower() for name in outputs]
    assert len(set(keys)) == len(keys)
    assert not {key.split("/")[0] for key in keys if "/" in key} & set(keys)
