"""VOC, LabelMe and DOTA files as their tools write them, and readers that share no code with pixmill's."""

import json
from xml.etree import ElementTree

from labels.sets import HEIGHT, WIDTH


def tags(**values):
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in values.items())


def voc_object(name, box=None, more="", tag="object"):
    box = box and tags(bndbox=tags(**dict(zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True))))
    return f"<{tag}>{tags(name=name)}{more}{box or ''}</{tag}>"


def voc(*objects, size=(WIDTH, HEIGHT), head=""):
    sides = tags(size=tags(width=size[0], height=size[1], depth=3))
    return "\n".join(["<annotation>", head + sides, *objects, "</annotation>\n"])


def voc_boxes(path):
    return [
        (
            each.findtext("name"),
            [int(each.findtext(f"bndbox/{tag}")) for tag in ("xmin", "ymin", "xmax", "ymax")],
        )
        for each in ElementTree.parse(path).findall("object")
    ]


def shape(label, kind, points, **more):
    return {"label": label, "points": points, "group_id": None, "shape_type": kind, "flags": {}, **more}


def labelme(*shapes, size=(WIDTH, HEIGHT), **more):
    fields = {"version": "5.4.1", "flags": {}, "shapes": shapes, "imagePath": "a.png", "imageData": None}
    return json.dumps(fields | {"imageHeight": size[1], "imageWidth": size[0]} | more, indent=2)


def shapes_of(path):
    return [(it["label"], it["shape_type"], it["points"]) for it in json.loads(path.read_text())["shapes"]]
