"""The text by which ImageJ and OME know a TIFF's axes."""

import math
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from ..axes import Axes

_OME = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
OME_NO_UNIT = "reference frame"
"""Without any, OME would mean µm."""


def suits_imagej(dtype: np.dtype[Any], samples: int) -> bool:
    return (dtype.name, samples) in (("uint8", 1), ("uint8", 3), ("uint16", 1), ("int16", 1), ("float32", 1))


def imagej_description(axes: Axes, pages: dict[str, int]) -> str:
    stated = {"ImageJ": "1.11a", "images": math.prod(pages.values())}
    for axis, key in zip("CZT", ("channels", "slices", "frames"), strict=True):
        if pages[axis] > 1:
            stated[key] = pages[axis]
    stated["hyperstack"] = "true"
    if pages["C"] > 1:
        stated["mode"] = "grayscale"
    if axes.unit:
        stated["unit"] = axes.unit.replace("µm", "micron")
    if axes.spacing[0] and pages["Z"] > 1:
        stated["spacing"] = axes.spacing[0]
    if axes.interval:
        stated["finterval"] = axes.interval
    if axes.time_unit != "s":
        stated["tunit"] = axes.time_unit
    if axes.channels:
        stated |= axes.channels.imagej
    return "".join(f"{key}={value}\n" for key, value in stated.items())


def ome_description(
    axes: Axes, pages: dict[str, int], shape: tuple[int, ...], dtype: np.dtype[Any], bits: int
) -> str:
    """`shape` is a page's. tifffile's own text names its version and the machine, so no two are the same."""
    height, width, samples = shape
    stated = {
        "ID": "Pixels:0",
        "DimensionOrder": "XY" + axes.order[::-1],
        "Type": "float" if dtype.kind == "f" else dtype.name,
        "SizeX": width,
        "SizeY": height,
        "SizeZ": pages["Z"],
        "SizeC": pages["C"] * samples,
        "SizeT": pages["T"],
        "Interleaved": "true" if samples > 1 else "false",
    }
    if bits < 8 * dtype.itemsize:
        stated["SignificantBits"] = bits
    unit = axes.unit.replace("inch", "in") or (OME_NO_UNIT if axes.spacing[0] else "")
    for axis, size in zip("ZYX", axes.spacing, strict=True):
        if size and unit:
            stated |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": unit}
    if axes.interval:
        stated |= {"TimeIncrement": axes.interval, "TimeIncrementUnit": axes.time_unit}
    root = Element("OME", xmlns=_OME)
    image = SubElement(root, "Image", ID="Image:0")
    pixels = SubElement(image, "Pixels", {key: str(value) for key, value in stated.items()})
    names = axes.channels.names if axes.channels else ()
    for number, name in enumerate(names or [""] * pages["C"]):
        channel = SubElement(pixels, "Channel", ID=f"Channel:0:{number}", SamplesPerPixel=str(samples))
        if name:
            channel.set("Name", name)
    SubElement(pixels, "TiffData", IFD="0", PlaneCount=str(math.prod(pages.values())))
    return '<?xml version="1.0" encoding="UTF-8"?>' + tostring(root, "unicode")
