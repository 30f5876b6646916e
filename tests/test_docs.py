"""The manual stays true: its links lead somewhere, and its local commands and Python examples run."""

import io
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tifffile
from job.folders import noise, save
from labels.documents import voc, voc_object
from labels.sets import coco_file, images, put
from sources.archives import write
from video.clips import make_clip, scene

from pixmill.cli.app import run_command

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n((?s:.*?))^```$|(?<=\n\n)((?: {4}.*\n)+)", re.MULTILINE)
PROGRAMS = {"pixmill", "mkdir", "cp", "head", "rm", "find"}
NOT_RUN = re.compile(r"://|--ray|SLURM|SRC DST|completion")
"""What needs a server or a cluster, is a synopsis, or changes the user's shell."""


def photos(folder, *names):
    for seed, name in enumerate(names or ["a.jpg", "b.png"]):
        save(folder / name, np.kron(noise(seed, (8, 10, 3)), np.ones((32, 32, 1), np.uint8)))


def any_step(folder):
    save(folder / "a.png", noise(0, (224, 224, 4)))
    put(folder / "points.csv", "x,y\n10,20\n")


def yolo(folder):
    images(folder / "images", "a.jpg", "b.png")
    put(folder / "data.yaml", "train: images\nval: images\nnames: [cat, dog, bird]\n")
    for name in "ab":
        put(folder / f"labels/{name}.txt", "0 0.5 0.5 0.4 0.4\n2 0.3 0.3 0.2 0.2\n")


def coco(folder):
    box = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [10, 10, 30, 20]}
    for split in ("train2017", "val2017"):
        images(folder / split, f"{split}.jpg")
        file = folder / f"annotations/instances_{split}.json"
        coco_file(file, [f"{split}.jpg"], [box], categories=[{"id": 1, "name": "cat"}])


def pascal(folder):
    images(folder / "JPEGImages", "a.jpg")
    put(folder / "Annotations/a.xml", voc(voc_object("cat", (10, 10, 40, 30))))


def dota(folder):
    images(folder / "images", "a.png")
    put(folder / "labelTxt/a.txt", "10 10 40 10 40 30 10 30 ship 0\n")


def clips(folder):
    folder.mkdir()
    make_clip(folder / "a.mp4", scene(16))


def tiff(path, shape, **settings):
    path.parent.mkdir()
    tifffile.imwrite(path, noise(0, shape).astype(np.uint16) * 200, photometric="minisblack", **settings)


def nnunet(folder):
    nibabel = pytest.importorskip("nibabel")
    for name, values in (
        ("imagesTr/a_0000", noise(0, (16, 16, 8))),
        ("labelsTr/a", np.ones((16, 16, 8), "u1")),
    ):
        (folder / name).parent.mkdir(parents=True)
        nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), folder / f"{name}.nii.gz")


def archive(path, inside=""):
    photos(loose := Path("loose"), "a.jpg")
    path.parent.mkdir(exist_ok=True)
    write(path, {f"{inside}a.jpg": (loose / "a.jpg").read_bytes(), f"{inside}a.txt": b"a caption"})


EXAMPLES = {
    "sample_data": lambda path: path.symlink_to(ROOT / "sample_data"),
    "in": any_step,
    "photos": photos,
    "classes": lambda path: photos(path, "cat/a.jpg", "dog/b.jpg"),
    "imagenet": lambda path: photos(path, "train/cat/a.jpg", "train/dog/b.jpg", "val/cat/c.jpg"),
    "more": lambda path: photos(path, "dog/a.jpg"),
    "aerial": lambda path: save(path / "a.jpg", np.zeros((640, 700, 3), np.uint8)),
    "images": lambda path: images(path, "a.jpg"),
    "masks": lambda path: save(path / "a.png", np.tri(50, 100, dtype=np.uint8)),
    "raw": yolo,
    "yolo": yolo,
    "coco": coco,
    "VOC2012": pascal,
    "dota": dota,
    "pets.txt": lambda path: put(path, "cat: pet\ndog: pet\nbird: null\n"),
    "clips": clips,
    "stacks": lambda path: tiff(path / "a.tif", (6, 16, 16)),
    "scans": lambda path: tiff(path / "a.tif", (6, 16, 16)),
    "xrays": lambda path: tiff(path / "a.tif", (16, 64)),
    "landsat": lambda path: tiff(path / "a.tif", (32, 32, 6), planarconfig="contig"),
    "Dataset003_Liver": nnunet,
    "kernel3d.npy": lambda path: np.save(path, np.full((3, 3, 3), 1 / 27)),
    "export.zip": lambda path: archive(path, "train/"),
    "shards": lambda path: archive(path / "00000.tar"),
}
"""What the pages' commands read. Each is made when a command first names it."""


def examples(page):
    """Each example's language and text, and for a command the lines that it is shown to print."""
    for language, fenced, indented in BLOCK.findall(page.read_text()):
        if language == "python" and page.name != "design.md":  # whose code is part of the package
            yield "python", fenced, []
        elif language in ("", "sh"):
            lines = [line.strip() for line in (fenced or indented).replace("\\\n", "").splitlines()]
            for command, *shown in (part.splitlines() for part in "\n".join(["", *lines]).split("\n$ ")[1:]):
                yield "sh", command, shown
            for line in lines:
                if line.partition(" ")[0] in PROGRAMS and not NOT_RUN.search(line):
                    yield "sh", line, []


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    """Runs a line in an empty folder, with pixmill in this process. Gives its exit code and output."""
    monkeypatch.chdir(tmp_path)
    Path("docs/images").mkdir(parents=True)

    def pixmill(words, piped):
        if words[0] == "run" and words[2] == "out/":  # the examples that write there stand alone
            shutil.rmtree("out", ignore_errors=True)
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
        with pytest.raises(SystemExit) as end:
            run_command(words)
        return end.value.code or 0, *capsys.readouterr()

    def call(line):
        out = ""
        for command in line.split(" | "):
            program, *words = shlex.split(command, comments=True)
            paths = (word.removeprefix("filter:") for word in words if "/" in word or "." in word)
            for name in {path.partition("/")[0] for path in paths} & EXAMPLES.keys():
                if not Path(name).exists():
                    EXAMPLES[name](Path(name))
            if program == "pixmill":
                code, out, err = pixmill(words, out)
            else:
                done = subprocess.run(command, shell=True, capture_output=True, text=True, check=True)
                code, out, err = done.returncode, done.stdout, done.stderr
        return code, out + err

    return call


@pytest.mark.workers("threads")
@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_the_examples_run_and_print_what_is_shown(page, shell):
    for language, text, shown in examples(page):
        if language == "python":
            if "sample_data" in text:
                EXAMPLES["sample_data"](Path("sample_data"))
            exec(text, {})
            continue
        code, printed = shell(text)
        assert code == ("# exits with 1" in text), f"{text}\n{printed}"
        for line in shown:
            assert line.removesuffix(" ...") in printed, text


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"\]\(([^)\s]+)\)", BLOCK.sub("", page.read_text())):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in [*PAGES, ROOT / "CHANGELOG.md"]
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    readme, *pages = PAGES
    assert set(pages) <= {target for target, _ in links(readme)}
