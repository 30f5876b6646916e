import contextlib
import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_files import npy

from pixmill.engine import PixmillError
from pixmill.engine.codecs import kernel_files
from pixmill.engine.codecs.formats import CSV, NPY
from pixmill.engine.codecs.points import encode_points, read_points


def as_bytes(text):
    return text.encode("utf-8", "surrogateescape")


def flip_x(text):
    file = read_points(as_bytes(text), CSV)
    points = file.points.copy()
    points[:, 0] = 1 - points[:, 0]
    return encode_points(file, points, CSV)


@pytest.mark.parametrize(
    "template",
    [
        "x,y\n{}.25,1.500\n",
        "\ufeffY,name,X\r\n1e0,caf\udce9,{}.25\r\n\r\n",
        "x,y\r{}.25,1\r",
        'note,x\n"a, ""b""\n0.5",{}.25\n5" nail,{}.25',
        '"x","y"\n"{}.25","2"\n',
        'x,y\n"{},25","2,5"\n',
        "sep=;\nx;y;\n{},25;1,5;\n;;\n",
        "x (px)\ty (px)\n{},25\t7\n",
        "x, y\n  {}.25 , 7\n",
        "Survey of x and y\n2024\n\nid,x,y\n#1,{}.25,\n# checked\n#2,,3\n",
        "# x y\n{}.25 3\n",
        "# the x axis, as measured\n{}.25,3\n",
        "{}.25   3\t4\n{}.25 5 6\n",
        "{},25 3,5\n",
        "cat,{}.25,3\nx,{}.25,4\n",
        "x,{}.25,4\n",
        "z,x\n9,{}.25\n",
        "x,y,tags\n{}.25,1,a;b\n",
        ",1\n{}.25,2\n",
        "x,y\n0.50,1\n",
        "x,y\n",
        '"id",\t"x"\n"0.25",\t"{}.25"\n',
        "{}.25\n# the x axis\n",
        'id,note,x\n0.25,"0.25, 0.25",{}.25\n',
    ],
)
def test_only_the_moved_coordinates_change(template):
    before = template.replace("{}", "0")
    assert flip_x(before) == as_bytes(template.replace("{}.25", "0.75").replace("{},25", "0,75"))


def test_named_columns_come_in_axis_order():
    file = read_points(b"Z,id,y,x\n3,9,2,1\n", CSV)
    assert (file.points.tolist(), file.points.dtype, file.named) == ([[1, 2, 3]], np.float32, True)
    assert not read_points(b"3,2,1\n", CSV).named


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,px,py\n1,2,3\n", "line 1: no column is named x"),
        ("#DIV/0!,2\n3,4\n", "line 1: '#DIV/0!' is not"),
        ("", "the file is empty"),
        ("1,2,3,4\n", "4 columns hold numbers"),
        ("x,X\n1,2\n", "two columns are named x"),
        ("x,y\n1,2\n\n1,two\n", "line 4: 'two' is not"),
        ("x,y\n0,5,0,25\n", "line 2: has 4 cells"),
        ("x,y\n1\n", "line 2: has 1 cell"),
        ('x,y\n"1,234",5\n', "decimals or thousands"),
        ("x;y\n1.234;5,5\n", "decimals or thousands"),
        ("x\n1e39\n", "too large"),
        ('x\n"0"25\n', "line 2: a quote stands inside"),
        pytest.param("x,note\n1," + "a" * 200_000, "line 2: field larger than", id="long cell"),
        ("x\0,\0y\0", "UTF-8"),
    ],
)
def test_ambiguous_points_are_refused(text, cause):
    with pytest.raises(PixmillError, match=cause):
        flip_x(text)


@given(
    st.lists(st.tuples(st.text(',;"\n\t x1#'), st.floats(-1e6, 1e6, width=32)), min_size=1),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_it_reads_back_flipped(rows, delimiter, quoting):
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter, quoting=quoting).writerows([("note", "x"), *rows])
    _, *got = csv.reader(io.StringIO(flip_x(stream.getvalue()).decode(), newline=""), delimiter=delimiter)
    assert [(note, np.float32(x)) for note, x in got] == [(note, 1 - np.float32(x)) for note, x in rows]


@given(st.text('xy01.,;"#\n\r\t -/e'))
def test_any_text_is_refused_or_written_back_as_it_was(text):
    with contextlib.suppress(PixmillError):
        file = read_points(text.encode(), CSV)
        assert encode_points(file, file.points, CSV) == text.encode()


def test_npy_points():
    points = np.array([[0.1, 2], [3, 4]], np.float32)
    file = read_points(npy(points.astype(">f4")), NPY)
    assert encode_points(file, file.points, NPY) == npy(points)
    assert encode_points(file, file.points, CSV) == b"0.1,2\n3,4\n"
    assert encode_points(file, points[:0], NPY) == npy(points[:0])
    with pytest.raises(PixmillError, match=r"not float64\[2, 2\]; save them with"):
        read_points(npy(points.astype(float)), NPY)


@pytest.fixture
def read_kernel(tmp_path):
    def read(content, name="kernel.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return kernel_files.read_kernel_file(tmp_path / name).tolist()

    return read


@pytest.mark.parametrize(
    "text",
    [
        "0.5,-1,2\n3,4,5",
        "\ufeff0.5,-1,2\r\n\r\n3,4,5\r\n,,\r\n",
        "# weights; by hand\n 0.5  -1 2 # top\n 3\t4\t5\t\n",
        "0,5;-1;2;\n3;4;5;\n",
        "0,5\t\u22121\t2\n3\t4\t5\n",
        "0,5 -1 2\n3 4 5\n",
        "1/2, -1, +2;\n3, 4, 5e0;\n",
        '"0,5","-1","2"\n"3","4","5"\n',
        ",,,,\n,.5,-1,2,\n,3,4,5,\n",
    ],
)
def test_kernels_as_people_save_them(read_kernel, text):
    assert read_kernel(text) == [[0.5, -1, 2], [3, 4, 5]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n# nothing\n", "no weights"),
        ("1,2,3\n\n4,5\n", "line 1 has 3 values, line 3 has 2"),
        ("1,#REF!\n", "'#REF!' is not"),
        ("1,,3\n4,5,6\n", "line 1: an empty cell"),
        ("a,b\n1,2\n", "line 1: 'a' is not"),
        ("1 2\n3 4\n\n5 6\n7 8\n", "one tall kernel or a 3D one"),
        ("0,25\n0,5\n0,25\n", "one number or two"),
    ],
)
def test_ambiguous_kernels_are_refused(read_kernel, text, cause):
    with pytest.raises(PixmillError, match=rf"kernel\.csv: .*{cause}"):
        read_kernel(text)


def test_kernel_arrays_and_the_size_limit(read_kernel, monkeypatch):
    assert read_kernel(npy(np.eye(2)), "k.NPY") == [[1, 0], [0, 1]]
    with pytest.raises(PixmillError, match="pickled"):
        read_kernel(npy(np.array([None])), "k.npy")
    monkeypatch.setattr(kernel_files, "MAX_KERNEL_BYTES", 1 << 20)
    with pytest.raises(PixmillError, match="at most 1 MiB"):
        read_kernel("1," * 600_000)


def test_a_row_of_totals_is_not_taken_for_a_point():
    with pytest.raises(PixmillError, match="line 4: looks like a row of totals"):
        flip_x("name,x\na,0.25\nb,0.5\nTotal:,0.75\n")
