"""Pictures to TIFF, with what they say of their axes."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import IO, Any

import numpy as np
from tifffile import TiffWriter

from ....kernels.geometry import Array
from ..axes import MILLIMETRES, Axes, axes_of, extents, place
from ..levels import stated_bits
from ..metadata import add_to_tiff
from ..picture import Frame, Picture, WriteOptions
from ..spool import in_order
from .descriptions import imagej_description, ome_description, suits_imagej
from .geo import NODATA, GeoReference, Tag, text_tag

_CLASSIC_BYTES = 2**31
"""Half of what offsets of 32 bits reach, which leaves room for directories and for data that grows."""
_STRIP_BYTES = 1 << 18
_MAX_SAMPLE_VALUE = 281


def write(file: IO[bytes], frames: Iterator[Frame], like: Picture[Any], options: WriteOptions) -> None:
    write_pages(file, frames, like, options, {})
    if like.metadata:
        add_to_tiff(file, like.metadata)


def write_pages(
    file: IO[bytes], frames: Iterator[Frame], like: Picture[Any], options: WriteOptions, looks: dict[str, Any]
) -> None:
    """`looks` are settings for tifffile, in place of the usual ones."""
    (_, height, width, _), dtype = like.pixels.shape, like.pixels.dtype
    axes, pages = axes_of(like), extents(like)
    if axes.dialect == "plain" and pages["T"] > 1:
        axes = replace(axes, dialect="ome")
    samples = _samples_per_page(like, axes, pages["C"])
    pages["C"] //= samples
    if axes.dialect == "imagej" and not suits_imagej(dtype, samples):
        axes = replace(axes, dialect="ome")

    settings = _colors(like, axes, samples) | _resolution(axes) | looks
    if axes.dialect == "imagej":
        settings["description"] = imagej_description(axes, pages).encode()
    elif axes.dialect == "ome":
        page = height, width, samples
        settings["description"] = ome_description(axes, pages, page, dtype, stated_bits(like)).encode()
    if like.is_compressed:
        has_predictor = dtype.kind in "iu" or (dtype.kind == "f" and axes.dialect == "plain")
        settings |= {"compression": "zlib", "compressionargs": {"level": 1}, "predictor": has_predictor}
    planes = _pages(frames, like, axes.order, pages, samples, options)
    is_big = math.prod(like.pixels.shape) * dtype.itemsize > _CLASSIC_BYTES
    with TiffWriter(file, bigtiff=is_big, byteorder="<") as writer:
        room = writer.write(
            planes if like.is_compressed else None,
            shape=(math.prod(pages.values()), height, width, samples)[: 4 if samples > 1 else 3],
            dtype=dtype,
            rowsperstrip=max(_STRIP_BYTES // (width * samples * dtype.itemsize), 1),
            iccprofile=like.icc,
            extratags=_tags(like, axes, samples),
            metadata=None,
            software=False,
            maxworkers=1,
            returnoffset=True,
            **settings,
        )
    if not like.is_compressed:  # tifffile would copy each page, and hide why a write failed
        assert room
        file.seek(room[0])
        for plane in planes:
            file.write(np.ascontiguousarray(plane, dtype.newbyteorder("<")).data)


def _samples_per_page(like: Picture[Any], axes: Axes, channels: int) -> int:
    """ImageJ and OME give each channel a page, unless they are the colours of a picture."""
    if axes.dialect == "plain" or like.alpha:
        return channels
    if axes.channels:
        return axes.channels.per_page
    return 3 if channels == 3 and like.pixels.dtype.name == "uint8" else 1


def _pages(
    frames: Iterator[Frame],
    like: Picture[Any],
    order: str,
    counts: dict[str, int],
    samples: int,
    options: WriteOptions,
) -> Iterator[Array]:
    places = []
    for index in product(*(range(counts[axis]) for axis in order)):
        time, z, page = (index[order.index(axis)] for axis in "TZC")
        frame, channel = place(like, time, z, counts["Z"])
        places.append((frame, channel + page * samples))
    wanted = in_order(frames, [frame for frame, _ in places], options.scratch)
    for pixels, (_, channel) in zip(wanted, places, strict=True):
        yield pixels[..., channel : channel + samples] if samples > 1 else pixels[..., channel]


def _colors(like: Picture[Any], axes: Axes, samples: int) -> dict[str, Any]:
    colors, stated = samples - like.alpha, axes.channels and axes.channels.is_rgb
    is_rgb = colors in (3, 4) if stated is None else stated and colors >= 3
    extras = ["unspecified"] * (samples - (3 if is_rgb else 1))
    if like.alpha:
        extras[-1] = "unassalpha"
    return {
        "photometric": "rgb" if is_rgb else "minisblack",
        "planarconfig": "contig" if samples > 1 else None,
        "extrasamples": extras or None,
    }


def _resolution(axes: Axes) -> dict[str, Any]:
    _, height, width = axes.spacing
    if not (height and width):
        return {}
    if axes.dialect == "imagej" or axes.unit not in MILLIMETRES:
        unit, length = "none", 1.0
    elif axes.unit == "inch":
        unit, length = "inch", 1.0
    else:
        unit, length = "centimeter", MILLIMETRES["cm"] / MILLIMETRES[axes.unit]
    resolution = length / width, length / height
    is_held = all(2**-31 < each < 2**31 for each in resolution)  # as a fraction of two 32-bit numbers
    return {"resolution": resolution, "resolutionunit": unit} if is_held else {}


def _tags(like: Picture[Any], axes: Axes, samples: int) -> list[Tag]:
    tags: list[Tag] = []
    if isinstance(axes.world, GeoReference):
        tags += axes.world.tags(axes.channels.gdal if axes.channels else ())
    if like.nodata is not None:
        tags.append(text_tag(NODATA, f"{like.nodata:.17g}"))
    if like.white and like.pixels.dtype.name == "uint16":
        tags.append((_MAX_SAMPLE_VALUE, "H", samples, (like.white,) * samples, False))
    return tags
