import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from job.folders import run_here, save, tree
from made_sets import check, faults, named, outliers, texture, textures, write
from scipy.ndimage import gaussian_filter
from video.clips import make_clip

from pixmill.engine import PixmillError
from pixmill.engine.inspect.check.commands import Commands, excluding
from pixmill.engine.inspect.check.examining import sharpness
from pixmill.engine.options import Options

BOX = "0 0.5 0.5 0.2 0.2\n"


def mixed(src):
    textures(src, *(f"train/cat/{n}.jpg" for n in range(8)), "valid/dog/8.jpg", "test/dog/9.jpg")
    save(src / "train/cat/again.png", texture(1))
    save(src / "valid/dog/mirrored.jpg", texture(2)[:, ::-1])
    save(src / "valid/dog/tested.jpg", texture(9))
    save(src / "train/cat/small.jpg", texture(20, 40, 30))
    save(src / "train/cat/blurry.jpg", gaussian_filter(texture(21), (3, 3, 0)))
    save(src / "train/cat/blocky.jpg", gaussian_filter(texture(24), (9, 9, 0)))
    save(src / "train/cat/dark.jpg", texture(22) // 6)
    save(src / "train/cat/black.jpg", np.zeros((150, 200, 3), np.uint8))
    save(src / "train/cat/spotlit.jpg", np.pad(texture(23, 40, 30), ((60, 60), (80, 80), (0, 0))))
    write(src / "test/dog/empty.jpg", "")


def test_each_kind_is_found(src, device):
    mixed(src)
    found = check(src, device=device)
    leaks = [["test/dog/9.jpg", "valid/dog/tested.jpg"], ["train/cat/2.jpg", "valid/dog/mirrored.jpg"]]
    assert named(found, found.leaks) == leaks
    assert named(found, found.duplicates) == sorted([*leaks, ["train/cat/1.jpg", "train/cat/again.png"]])
    assert [each.source for each in found.summary.failures] == ["test/dog/empty.jpg"]
    kinds = {"small": ["small"], "blurry": ["blocky", "blurry"], "dark": ["dark"], "blank": ["black"]}
    assert outliers(found) == {key: [f"train/cat/{it}.jpg" for it in names] for key, names in kinds.items()}
    images = {name: [it["images"] for it in counts.values()] for name, counts in found.classes.items()}
    assert images == {"cat": [15, 0, 0], "dog": [0, 3, 1]}
    assert list(found.split_sizes) == ["train", "val", "test"]


def test_the_copy_with_objects_is_the_one_to_keep(src):
    for name, label in ("a", ""), ("b", BOX):
        save(src / f"images/{name}.png", texture(0))
        write(src / f"labels/{name}.txt", label)
    found = check(src)
    assert found.duplicates == [[1, 0]]


@pytest.mark.gpu
def test_both_devices_measure_alike(src, tmp_path):
    mixed(src)
    save(src / "large.jpg", texture(30, 1100, 700), progressive=True)
    cpu, gpu = (check(src, tmp_path / f"{device}.html", device) for device in ("cpu", "gpu"))
    assert gpu.summary.device != "cpu" and cpu.measures.tobytes() == gpu.measures.tobytes()
    for key, scale in cpu.outliers.items():
        assert np.array_equal(scale.values, gpu.outliers[key].values, equal_nan=True)
    assert (tmp_path / "cpu.html").read_bytes() == (tmp_path / "gpu.html").read_bytes()


def test_sharpness_is_a_ratio_of_laplacians():
    luma = texture(0, 128, 128)[..., 0]
    levels = luma.astype(float)
    fine, coarse = (
        np.square(sum(np.roll(levels, by, axis) - levels for by in (n, -n) for axis in (0, 1)))[2:-2, 2:-2]
        for n in (1, 2)
    )
    assert sharpness(luma) == pytest.approx(fine.mean() / (coarse.mean() + 80))


def test_a_set_is_judged_by_its_own_kind(src):
    for n in range(5):
        save(src / f"icons/{n}.png", texture(n, 24, 24) // 5)
        save(src / f"deep/{n}.png", texture(n)[..., 0].astype(np.uint16) * 4)
    for n in range(12):
        save(src / f"soft/{n}.{'png' if n % 3 == 0 else 'jpg'}", gaussian_filter(texture(n), (7, 7, 0)))
    save(src / "deep/flat.png", np.full((150, 200), 900, np.uint16))
    np.save(src / "deep/floats.npy", texture(7) / np.float32(1e4))
    make_clip(src / "deep/fades_in.mp4", np.stack([texture(8) * 0, texture(8)]))
    assert not any(outliers(check(src / "icons")).values())
    assert not any(outliers(check(src / "soft")).values())
    found = check(src / "deep")
    assert outliers(found) == {"small": [], "blurry": [], "dark": [], "blank": ["flat.png"]}
    assert found.summary.done == 8 and not found.is_spoilt


def test_a_reencoded_clip_in_another_split_gives_a_warning(src):
    frames = np.stack([gaussian_filter(texture(n), (2, 2, 0)) * 2 for n in range(12)])
    make_clip(src / "train/a.mp4", frames[:6])
    make_clip(src / "val/a.mkv", frames[:6], options={"crf": "18"})
    make_clip(src / "val/b.mp4", frames[6:])
    (warning,) = (found := check(src)).summary.warnings
    assert "train/a.mp4 and val/a.mkv (1 in all)" in warning and not found.is_spoilt


def test_faults_of_yolo_labels(src, dst):
    labels = {
        "sound": BOX + "1 0.5 0.5 0.2 0.2\n0 0.9 0.5 0.2001 0.2\n",
        "malformed": BOX + "0 0.5 x 0.2 0.2\n",
        "outside": "1 0.95 0.5 0.2 0.2\n",
        "pixels": "0 100 75 20 20\n",
        "doubled": BOX * 2,
        "flat": "0 0.5 0.5 0 0.2\n",
    }
    textures(src, *(f"images/{name}.png" for name in labels), "images/background.png")
    shutil.copy(src / "images/malformed.png", src / "images/twin.png")
    for name, text in (labels | {"gone": BOX}).items():
        write(src / f"labels/{name}.txt", text)
    write(src / "classes.txt", "cat\ndog\n")
    found = check(src)
    assert dict(faults(found)) == {
        "images/doubled.png": "labels/doubled.txt: object 2 (cat) is doubled: it repeats object 1",
        "images/flat.png": "labels/flat.txt: an object has no area",
        "images/malformed.png": "labels/malformed.txt, line 2: 'x' is not a number",
        "images/outside.png": "labels/outside.txt: object 1 (dog) is out of range: "
        "it reaches 10 pixels past the edge",
        "images/pixels.png": "labels/pixels.txt, line 1: 100 is not from 0 to 1; "
        "divide pixels by the image's width and height",
        "labels/gone.txt": "is orphaned: no image was found for it",
    }
    assert not found.summary.failures and len(found.duplicates) == 1
    assert found.classes["cat"] == {"all": {"images": 2, "objects": 4}}
    assert "images/twin.png" not in found.passed and "images/background.png" in found.passed
    write(src.parent / "passed.txt", "\n".join(found.passed))
    run_here(src, dst, files_from=src.parent / "passed.txt")
    assert "images/outside.png" in tree(dst) and not check(dst).is_spoilt


def voc(boxes):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = (f"<object><name>cat</name><bndbox>{corners.format(*box)}</bndbox></object>" for box in boxes)
    return f"<annotation><size><width>200</width><height>150</height></size>{''.join(objects)}</annotation>"


def labelme(boxes):
    shapes = [{"label": "cat", "shape_type": "rectangle", "points": [box[:2], box[2:]]} for box in boxes]
    return json.dumps({"version": "5", "shapes": shapes, "imagePath": "a.png", "imageHeight": 150})


def dota(boxes):
    return "".join(f"{x} {y} {right} {y} {right} {low} {x} {low} cat 0\n" for x, y, right, low in boxes)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("Annotations/{}.xml", voc),
        ("images/{}.json", labelme),
        ("labelTxt/{}.txt", dota),
        ("images/{}.txt", lambda boxes: "".join(f"0 {(it[0] + it[2]) / 400} 0.5 0.4 0.2\n" for it in boxes)),
    ],
)
def test_every_format_has_the_same_faults(src, file, text):
    inside, outside = [10, 10, 90, 60], [150, 10, 230, 60]
    boxes = {"a": [inside], "doubled": [inside] * 2, "range": [outside], "b": [inside], "orphaned": [inside]}
    textures(src, *(f"images/{name}.png" for name in ("a", "b", "doubled", "range")))
    for name, each in boxes.items():
        write(src / file.format(name), text(each)[: -9 if name == "b" else None])
    (malformed, _), doubled, out_of_range, orphaned = faults(check(src))
    assert malformed == "images/b.png" and orphaned[0] == file.format("orphaned")
    assert "is doubled" in doubled[1] and "is out of range" in out_of_range[1]


def test_faults_of_coco_files_and_masks(src):
    textures(src, "images/a.png", "images/b.png")
    images = [
        {"id": n, "file_name": f"{name}.png", "width": 200, "height": 150} for n, name in enumerate("abc")
    ]
    images[1]["width"] = 100
    boxes = [(0, [1, 1, 9, 9]), (0, [1, 1, 9, 9]), (0, [195, 1, 9, 9]), (0, [5, 5, 0, 9]), (7, [1, 1, 9, 9])]
    notes = [{"id": n, "image_id": it, "category_id": 1, "bbox": box} for n, (it, box) in enumerate(boxes)]
    write(src / "coco.json", json.dumps({"images": images, "annotations": notes, "categories": [{"id": 1}]}))
    for name, width in {"a": 200, "b": 20, "c": 200}.items():
        save(src / f"masks/{name}.png", np.eye(150, width, dtype=np.uint8) * 3)
    found = check(src, masks="masks")
    wanted = [
        "doubled",
        "out of range",
        "no area",
        "as 100x150",
        "is 20x150",
        "no image was",
        "c.png",
        "image_id 7",
    ]
    assert all(words in error for words, (_, error) in zip(wanted, faults(found), strict=True))
    assert found.classes["mask 3"]["all"]["images"] == 1
    write(src / "coco.json", (src / "coco.json").read_text()[:-30])
    found = check(src)
    assert "coco.json" in faults(found)[0][1] and found.summary.done
    with pytest.raises(PixmillError, match="JSON"):
        check(src, labels="coco.json")


def test_lists_of_images_tell_the_splits(src):
    textures(src, "images/a.png", "images/b.png", "images/c.png")
    shutil.copy(src / "images/b.png", src / "images/d.png")
    write(src / "labels/a.txt", BOX)
    for split, names in {"one": "a", "two": "b", "three": "cd"}.items():
        write(src / f"{split}.txt", "".join(f"./images/{name}.png\n" for name in names))
    write(src / "data.yaml", "train: one.txt\nval: two.txt\ntest: three.txt\nnames: [cat]\n")
    found = check(src)
    assert found.splits == ["train", "val", "test", "test"] and len(found.leaks) == 1


def shell(line, folder):
    function = f'pixmill() {{ "{sys.executable}" -m pixmill.cli "$@" --device cpu --workers 1; }}; '
    return subprocess.run(["bash", "-c", function + line], cwd=folder, capture_output=True, text=True)


def test_a_command_leaves_out_its_input_and_no_other(src, dst):
    odd = [
        "a b",
        "it's",
        "$(touch x)",
        "[ab]",
        "*",
        "{a,b}",
        "-n",
        "new\nline",
        "\udcff!\\",
        "é\u202e",
        "sub",
    ]
    textures(src, *(f"{name}.png" for name in [*odd, "a", "b", "deeper/sub"]))
    words = shell(
        "printf '%s\\0' " + " ".join(excluding(f"{name}.png") for name in odd) + " >words", src.parent
    )
    assert not words.returncode
    globs = (src.parent / "words").read_bytes().decode(errors="surrogateescape").split("\0")[1::2]
    run_here(src, dst, exclude=globs)
    assert sorted(tree(dst)) == ["a.png", "b.png", "deeper/sub.png"]


def test_the_command_line_and_its_pipe(tmp_path):
    src = tmp_path / "-my set"
    textures(src, "a.png", "b\n.png", "c.png")
    save(src / "white.png", np.full((150, 200), 255, np.uint8))
    save(src / "copy.jpg", texture(0))
    write(src / "empty.png", "")
    piped = Commands(src.name, Options(exclude=("c.*",))).of_passed(dedupe=True)
    done = shell(f"pixmill check './-my set' --json; echo $?; {piped}", tmp_path)
    found, code = map(json.loads, done.stdout.splitlines())
    assert (code, found["blank"], found["failures"][0]["source"]) == (1, ["white.png"], "empty.png")
    assert found["classes"] == {"(none)": {"all": {"images": 5, "objects": 0}}}
    assert sorted(it.name for it in (tmp_path / "clean").glob("[!.]*")) == ["a.png", "b\n.png"]


def test_classes_that_are_spelt_almost_alike_give_a_warning(src):
    textures(src, "A/0.jpg", "a/1.jpg", "hard_hat/2.jpg")
    assert not check(src).summary.warnings
    textures(src, "Hard hat/3.jpg")
    (warning,) = check(src).summary.warnings
    assert "'Hard hat' and 'hard_hat'" in warning
