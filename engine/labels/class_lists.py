"""Lists of classes: those that tools keep in a set, and the file that --classes names."""

import json
import re
from collections import Counter
from typing import Any

from ..errors import PixmillError
from ..sources import open_source
from ..storage.urls import redacted
from .base import filled_lines, is_yaml, read_text

YOLO_LIST = re.compile(r"(?:^|/)(?:classes\.txt|_darknet\.labels)$|\.names$")
TOOL_LIST = re.compile(r"(?:^|/)(?:(?:predefined_)?classes|class_names|labels|label_list)\.txt$")
"""What a tool keeps beside its VOC, LabelMe or DOTA files."""
COLOUR_LIST = re.compile(r"(?:^|/)labelmap\.txt$")


def is_class_list(name: str) -> bool:
    return any(each.search(name) for each in (YOLO_LIST, TOOL_LIST, COLOUR_LIST))


def read_class_names(path: str, of_labels: bool = False) -> list[str]:
    """With `of_labels`, the `names` of a data.yaml or of a pack's index count too."""
    shown, file = redacted(path), open_source(path)
    if not file.only:
        raise PixmillError(f"{shown}: is a folder; give --classes a pack's index.json, or a list of names")
    text = read_text(file, file.only)
    names: Any
    if of_labels and (is_yaml(path) or (path.lower().endswith(".json") and '"names"' in text)):
        from .data_yaml import DataYaml

        names = list(DataYaml(shown, text).schema.classes)
    elif path.lower().endswith(".json"):
        try:
            fields = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise PixmillError(f"{shown}: is not JSON: {error}") from None
        names = fields.get("classes") if isinstance(fields, dict) else fields
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise PixmillError(f"{shown}: has no list of `classes`, as a pack's index.json has")
    else:
        names = filled_lines(text)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise PixmillError(f"{shown}: lists the class {repeated[0]} twice")
    return list(names)
