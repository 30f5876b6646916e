"""What the table of formats decides."""

import pickle

import pytest

from pixmill.engine.codecs import formats, stills
from pixmill.engine.codecs.formats import FORMATS, Format, format_of, split_suffix
from pixmill.engine.errors import PixmillError
from pixmill.engine.sinks.naming import tagged, untagged


def test_a_suffix_of_two_parts_stays_whole(monkeypatch):
    packed = Format("raw.gz", (".raw.gz",))
    monkeypatch.setitem(formats._BY_SUFFIX, ".raw.gz", packed)
    assert format_of("a/b.1.RAW.gz") is packed and format_of("a.gz") is format_of("a.png/b") is None
    assert split_suffix("a.b/c.raw.gz") == ("a.b/c", ".raw.gz")
    assert split_suffix("a.jpg.png") == ("a.jpg", ".png") and split_suffix("a.b/c") == ("a.b/c", "")
    assert tagged("a.raw.gz", "_3") == "a_3.raw.gz" and untagged("a_1_3.raw.gz", 1) == "a_1.raw.gz"


def test_a_format_is_the_same_one_in_a_worker():
    assert all(pickle.loads(pickle.dumps(format)) is format for format in FORMATS.values())


def test_a_missing_extra_is_named_with_its_command():
    with pytest.raises(PixmillError, match=r"pip install 'pixmill\[rare\]'"):
        stills.codec_of(Format("x", (".x",), "absent", extra="rare"))
