"""Pascal VOC, LabelMe and DOTA: found, moved, and written back as they came."""

import base64
import io
import json
import math
import subprocess
import tarfile
from xml.etree import ElementTree

import numpy as np
import pytest
from job.folders import COMMAND, counts, noise, run_here, save, tree
from labels.documents import labelme, shape, shapes_of, tags, voc, voc_boxes, voc_object
from labels.layouts import find, followers, lay_out
from labels.sets import HEIGHT, WIDTH, images, put
from PIL import Image

from pixmill.engine import PixmillError

DOG = voc_object("dog", (21, 11, 60, 30))
SHIP = "10 10 50 10 50 40 10 40 ship 1\n"
SAMPLES = {
    "voc": ("Annotations/{}.xml", voc(DOG)),
    "labelme": ("images/{}.json", labelme(shape("dog", "rectangle", [[60, 30], [20, 10]]))),
    "dota": ("labelTxt/{}.txt", SHIP),
}


def sample_set(src, format, names="ab"):
    pattern, text = SAMPLES[format]
    for name in names:
        images(src, f"images/{name}.png")
        put(src / pattern.format(name), text)
    return pattern


def test_voc_keeps_what_holds_no_position_and_names_its_result(src, dst):
    images(src, "JPEGImages/a.png")
    head = tags(folder="VOC2012", filename="old.jpg", path=r"C:\old.jpg", source=tags(database="R&amp;D"))
    hand, foot = (
        voc_object(name, box, tag="part")
        for name, box in [("hand", (31, 11, 40, 20)), ("foot", (1, 1, 9, 9))]
    )
    more = tags(pose="Left", truncated=0, difficult=1, point=tags(x=41, y=21)) + hand + foot
    put(src / "Annotations/a.xml", voc(voc_object("person", (1, 1, 60, 30), more), head=head))
    run_here(src, dst, ["crop:80x50:at=20,0", "flip:x"], format="jpg", color="gray")
    root = ElementTree.parse(dst / "Annotations/a.xml").getroot()
    assert voc_boxes(dst / "Annotations/a.xml") == [("person", [41, 1, 80, 30])]
    expected = {
        "folder": "VOC2012",
        "filename": "a.jpg",
        "path": "../JPEGImages/a.jpg",
        "source/database": "R&D",
        "size/width": "80",
        "size/depth": "1",
        "object/pose": "Left",
        "object/truncated": "1",
        "object/difficult": "1",
        "object/point/x": "60",
        "object/part/bndbox/xmin": "61",
    }
    assert {path: root.findtext(path) for path in expected} == expected
    assert [part.findtext("name") for part in root.iter("part")] == ["hand"]


def test_voc_boxes_as_exporters_write_them(src, dst):
    images(src, "a.png")
    boxes = [(0, 0, WIDTH, HEIGHT), (" 21.0", "11,0", "60.4\n", 30), (1, 1, WIDTH + 1, 5), (7, 7, 7, 7)]
    text = voc(*(voc_object("é", box) for box in boxes), size=(0, 0))
    put(src / "a.xml", f'\ufeff\r\n<?xml version="1.0"?>{text}')
    run_here(src, dst, "flip:x")
    expected = [[1, 1, WIDTH, HEIGHT], [41, 11, 80, 30], [1, 1, WIDTH, 5], [94, 7, 94, 7]]
    assert voc_boxes(dst / "a.xml") == [("é", box) for box in expected]


def test_voc_polygons_and_turned_boxes_move(src, dst):
    images(src, "a.png")
    polygon = tags(polygon=tags(x1=10, y1=10, x2=90, y2=10, x3=10, y3=40))
    turned = tags(robndbox=tags(cx=30, cy=25, w=20, h=10, angle=0.5))
    cvat = tags(attributes=tags(attribute=tags(name="rotation", value=30.0)))
    objects = (
        voc_object("a", (11, 11, 90, 40), polygon),
        voc_object("b", None, turned),
        voc_object("c", (21, 21, 40, 30), cvat),
    )
    put(src / "a.xml", voc(*objects))
    run_here(src, dst, ["crop:50x50:at=0,0", "flip:x"])
    a, b, c = ElementTree.parse(dst / "a.xml").findall("object")
    corners = {(a.findtext(f"polygon/x{n}"), a.findtext(f"polygon/y{n}")) for n in range(1, 5)}
    assert corners == {("40", "10"), ("0", "10"), ("0", "25"), ("40", "40")}
    assert [float(each.text) for each in b.find("robndbox")] == pytest.approx(
        [20, 25, 20, 10, math.pi - 0.5], abs=1e-3
    )
    assert (c.findtext("bndbox/xmin"), c.findtext("attributes/attribute/value")) == ("11", "150")


def test_image_sets_name_every_result_and_spare_validation(src, dst):
    for name in "abc":
        images(src, f"VOC/JPEGImages/{name}.png")
        put(src / f"VOC/Annotations/{name}.xml", voc(DOG))
    lists = {"trainval": "a\r\nb\r\n", "val": "b\n", "test": "c\n", "dog_trainval": "a  1\nb -1\n"}
    for name, text in lists.items():
        put(src / f"VOC/ImageSets/Main/{name}.txt", text)
    put(src / "labels.txt", "dog\n")
    assert not run_here(src, dst, "flip:p=0.5", copies=2).warnings
    written = {name: (dst / f"VOC/ImageSets/Main/{name}.txt").read_text() for name in lists}
    assert written == {
        "trainval": "a_0\na_1\nb_0\n",
        "val": "b_0\n",
        "test": "c_0\n",
        "dog_trainval": "a_0  1\na_1  1\nb_0 -1\n",
    }
    assert (dst / "labels.txt").read_text() == "dog\n"


def test_labelme_shapes_keep_their_types_while_they_can(src, dst):
    images(src, "images/a.png")
    shapes = [
        shape("box", "rectangle", [[30, 20], [10, 10]], description="kept"),
        shape("round", "circle", [[20, 25], [25, 25]]),
        shape("cut", "circle", [[50, 25], [55, 25]]),
        shape("lane", "linestrip", [[40, 0], [60, 10], [40, 20]]),
        shape("left_eye", "point", [[10, 5]]),
        shape("gone", "point", [[90, 5]]),
        shape("turned", "rotation", [[10, 10], [20, 20], [15, 25], [5, 15]], direction=math.pi / 4),
    ]
    put(src / "notes/a.json", labelme(*shapes, imageData="AAAA"))
    summary = run_here(src, dst, ["crop:50x50:at=0,0", "flip:x"], copies=2)
    fields = json.loads((dst / "notes/a_1.json").read_text())
    assert [fields[key] for key in ("imagePath", "imageData", "imageWidth")] == [
        "../images/a_1.png",
        None,
        50,
    ]
    box, circle, cut, *lanes, eye, _ = shapes_of(dst / "notes/a_1.json")
    assert box == ("box", "rectangle", [[20, 10], [40, 20]]) and fields["shapes"][0]["description"] == "kept"
    assert circle == ("round", "circle", [[30, 25], [25, 25]])
    assert cut[1] == "polygon" and np.ptp(cut[2], axis=0) == pytest.approx([5, 10])
    assert [points for *_, points in lanes] == [[[10, 0], [0, 5]], [[0, 15], [10, 20]]]
    assert eye == ("right_eye", "point", [[40, 5]])
    assert fields["shapes"][-1]["direction"] == pytest.approx(3 * math.pi / 4)
    assert summary.labels | {"keypoints_unlabelled": 0} == {
        "kept": 12,
        "clipped": 4,
        "dropped": 2,
        "keypoints_unlabelled": 0,
    }


@pytest.mark.parametrize("top, height", [(5, 20), (0, HEIGHT)])
def test_a_labelme_mask_moves_with_its_pixels(src, dst, top, height):
    patch, pixels, file = noise(1, (height, 30)) > 100, np.zeros((HEIGHT, WIDTH), np.uint8), io.BytesIO()
    pixels[top : top + height, 40:70] = patch
    Image.fromarray(patch.astype(np.uint8)).save(file, "PNG")
    save(src / "a.png", pixels)
    mask = shape(
        "m", "mask", [[40, top], [69, top + height - 1]], mask=base64.b64encode(file.getvalue()).decode()
    )
    put(src / "a.json", labelme(mask))
    run_here(src, dst, ["crop:60x40", "rotate:90:expand=true"])
    (moved,) = json.loads((dst / "a.json").read_text())["shapes"]
    (left, top), (right, bottom) = np.array(moved["points"], int)
    painted = np.zeros((60, 40), np.uint8)
    painted[top : bottom + 1, left : right + 1] = Image.open(io.BytesIO(base64.b64decode(moved["mask"])))
    assert np.array_equal(painted, Image.open(dst / "a.png"))


@pytest.mark.parametrize("gap", [" ", "\t", ", ", ",", ";"])
def test_dota_stays_clockwise_and_its_ground_distance_follows(src, dst, gap):
    images(src, "images/a.png")
    put(src / "labelTxt/a.txt", f"\ufeffimagesource:GoogleEarth\r\ngsd:0.25\r\n\r\n{SHIP.replace(' ', gap)}")
    run_here(src, dst, ["resize:50%", "flip:x"])
    assert (
        dst / "labelTxt/a.txt"
    ).read_text() == "imagesource:GoogleEarth\ngsd:0.5\n25 5 45 5 45 20 25 20 ship 1\n"


ENTITY = '<!DOCTYPE annotation [\n<!ENTITY a "dog">]>' + voc(voc_object("&a;", (1, 1, 5, 5)))


@pytest.mark.parametrize(
    "format, text, error",
    [
        ("voc", ENTITY, "line 2: has the entity a, and entities are not expanded"),
        ("voc", voc(DOG, DOG)[:-30], "line 4: is not XML"),
        ("voc", "", "line 1: is not XML"),
        ("voc", "<annotation>" + "<a>" * 100, "line 1: elements are nested"),
        ("voc", '<?xml version="1.0" encoding="GBK"?>' + voc(), "line 1: is not UTF-8"),
        ("voc", voc(DOG, voc_object("dog", (1, "nan", 5, 5))), "line 4: 'nan' is not a position"),
        ("voc", voc(voc_object("dog", (9, 1, 5, 5))), "line 3: the box ends before"),
        ("voc", voc(voc_object("dog", (0.1, 0.1, 0.5, 0.5))), "line 3: the box is in shares"),
        ("voc", voc(voc_object("dog")), "line 3: the object has no <bndbox>"),
        ("voc", voc(voc_object("", (1, 1, 5, 5))), "line 3: the object has no <name>"),
        (
            "voc",
            voc(voc_object("dog", (1, 1, 5, 5), tags(nose=tags(x=1, y=2)))),
            "line 3: <nose> holds positions",
        ),
        ("voc", voc(DOG, size=(64, 64)), "has it as 64x64, but it is 100x50"),
        ("labelme", labelme()[:-30], "line 7: is not JSON"),
        (
            "labelme",
            labelme(shape("a", "point", [[1, 1]]), shape("b", "polygon", [[1, 1]])),
            "line 17: shape 2: a polygon",
        ),
        ("labelme", labelme(shape("a", "cuboid", [[1, 1]])), "line 5: shape 1: the shape_type 'cuboid'"),
        ("labelme", labelme(shape("a", "point", [[1, math.inf]])), "line 5: shape 1: 'inf' is not"),
        (
            "labelme",
            labelme(shape("a", "mask", [[1, 1], [2, 2]], mask="AAAA")),
            "line 5: shape 1: `mask` must",
        ),
        ("dota", SHIP + "1 2 3 4 ship\n", "line 2: has 5 values"),
        ("dota", "0.1 0.1 0.5 0.1 0.5 0.5 0.1 0.5 ship 0\n", "line 1: the corners are in shares"),
        ("dota", "1 2 3 4 5 6 7 ship 0\n", "line 1: 'ship' is not a position"),
        ("dota", "1 2 3 4 5 6 7 8 9 10 ship 0\n", "line 1: has 12 values"),
    ],
    ids=lambda value: value[:24],
)
def test_a_malformed_file_fails_only_its_image(src, dst, format, text, error):
    file = sample_set(src, format).format("b")
    put(src / file, text)
    summary = run_here(src, dst, "flip:x")
    ((source, cause),) = summary.failures
    assert source == "images/b.png" and cause.startswith(file) and error in cause
    assert sorted(tree(dst)) == sorted(["images/a.png", file.replace("b.", "a.")])


@pytest.mark.parametrize(
    "pairs",
    [
        {"a.jpg": "a.xml", "b.jpg": "b.XML"},
        {"train/img/1.jpg": "train/ann/1.xml", "val/img/1.jpg": "val/ann/1.xml"},
        {"Images/cat/1.jpg": "Annotations/cat/1.xml", "Images/dog/1.jpg": "Annotations/dog/1.xml"},
        {"train/1.jpg": "xml/1.xml", "val/2.jpg": "xml/2.xml"},
        {"a/x/img/1.jpg": "a/v1/xml/1.xml", "b/x/img/1.jpg": "b/v1/xml/1.xml"},
    ],
)
def test_each_file_finds_its_own_image(src, pairs):
    lay_out(src, " ".join(pairs))
    for file in pairs.values():
        put(src / file, voc(DOG))
    assert followers(find(src)) == {image: [file] for image, file in pairs.items()}


def test_a_file_takes_no_namesake_and_is_refused_between_two(src):
    lay_out(src, "train/img/1.jpg val/img/2.jpg")
    for name in "12":
        put(src / f"train/ann/{name}.xml", voc(DOG))
    found = find(src)
    assert followers(found) == {"train/img/1.jpg": ["train/ann/1.xml"], "val/img/2.jpg": []}
    assert any("no VOC file was found for 1" in each for each in found.warnings)
    lay_out(src, "val/img/1.jpg")
    put(src / "all/1.xml", voc(DOG))
    with pytest.raises(PixmillError, match=r"all/1\.xml could label train/img/1\.jpg or val/img/1\.jpg"):
        find(src)


def test_formats_and_folders_can_be_named(src):
    for format in SAMPLES:
        sample_set(src, format, "a")
    put(src / "labelTxt-v1.5/a.txt", SHIP)
    everything = ["Annotations/a.xml", "images/a.json", "labelTxt-v1.5/a.txt", "labelTxt/a.txt"]
    assert followers(find(src))["images/a.png"] == everything
    assert followers(find(src, labels="voc"))["images/a.png"] == everything[:1]
    assert followers(find(src, labels="labelTxt"))["images/a.png"] == everything[3:]
    with pytest.raises(PixmillError, match="no VOC labels found"):
        find(src / "images", labels="voc")


def test_exif_turns_go_by_the_stated_size(src, dst):
    exif = Image.Exif()
    exif[0x0112] = 6
    for name, size in [("stored", (WIDTH, HEIGHT)), ("upright", (HEIGHT, WIDTH))]:
        save(src / f"{name}.jpg", noise(0, (HEIGHT, WIDTH, 3)), exif=exif)
        put(src / f"{name}.xml", voc(voc_object("dog", (1, 1, 20, 10)), size=size))
    run_here(src, dst)
    assert voc_boxes(dst / "stored.xml") == [("dog", [41, 1, 50, 20])]
    assert voc_boxes(dst / "upright.xml") == [("dog", [1, 1, 20, 10])]


@pytest.mark.parametrize("format", SAMPLES)
def test_tiles_reruns_parts_and_shards(src, dst, tmp_path, format):
    pattern, step = sample_set(src, format), "tile:25x50:empty=0"
    assert counts(run_here(src, dst, step)) == (2, 0, 0)
    kept = [0, 25] if format == "dota" else [0, 25, 50]
    assert set(tree(dst)) == {
        it.format(f"{n}_{x}_0") for it in (pattern, "images/{}.png") for n in "ab" for x in kept
    }
    for part in range(2):
        run_here(src, tmp_path / "parts", step, shard=f"{part}/2")
    assert tree(tmp_path / "parts") == tree(dst)
    put(src / pattern.format("a"), SAMPLES[format][1] + "\n")
    assert counts(run_here(src, dst, step)) == (1, 1, 0)
    run_here(src, tmp_path / "pack", "flip:x", pack="tar")
    with tarfile.open(tmp_path / "pack/shard-000000.tar") as shard:
        (member,) = {name[10:] for name in shard.getnames()} - {"cls", "json", "png"}
    summary = run_here(tmp_path / "pack", tmp_path / "again", "flip:x")
    assert summary.labels == {"kept": 2} and (tmp_path / f"again/000000000.{member}").exists()


@pytest.mark.parametrize("format", SAMPLES)
def test_diff_compares_the_objects(src, dst, format):
    file = sample_set(src, format, "a").format("a")
    run_here(src, dst)
    command = [*COMMAND, "diff", src, dst, "--labels"]
    put(dst / file, (dst / file).read_text().replace("dog", "cat").replace("ship", "car"))
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "the labels differ at object 1" in done.stdout + done.stderr
