"""Which inputs pixmill 0.1 read or wrote as they are read and written now, so that its outputs can stay.

Whatever is in doubt is done again.
"""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np

from ...kernels.geometry import Array
from ...kernels.levels import UINT8
from ...kernels.ops import Alpha, Form
from ..batch import Batch, Kind
from ..codecs import arrays, jpeg
from ..codecs.axes import Axes
from ..codecs.colors import fitting_icc, has_bands, in_color, with_channels
from ..codecs.containers import png_chunks
from ..codecs.contents import is_clip
from ..codecs.formats import HEAD_BYTES, HEIC, JPG, NPY, PNG, TIFF, WEBP, Format, format_of, signed_format
from ..codecs.orientation import upright
from ..codecs.picture import Data, Picture, ReadOptions
from ..codecs.profiles import CONVERTED, TONE_MAPPED
from ..codecs.stills import read_picture
from ..errors import PixmillError
from ..sinks.base import Item
from .context import LARGE_BYTES, Context
from .loop import Chunk, Outcome, files_of
from .stills import described

_PNG_CHANNELS = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}
_TELLING_CHUNKS = {b"acTL", b"cICP", b"eXIf", b"iCCP", b"tRNS"}
_SUBFILE_TYPE, _BITS, _PREVIEW_OR_MASK = 254, 258, 0b101


class Review(Chunk):
    """Its findings are the numbers of the inputs that need not be done again."""

    def run(self, context: Context) -> Outcome:
        context.source, items, alike = self.source, [Item(*row) for row in self.rows], []
        with suppress(OSError, PixmillError), self.source.fetching(*files_of(items)):
            for item in items:
                with suppress(Exception):  # doing it again will name the cause
                    if _is_alike(context, item):
                        alike.append(item.index)
                context.release()
        return Outcome(findings=alike)


def _is_alike(context: Context, item: Item) -> bool:
    source = context.source
    if context.settings.chain.is_on_points:
        return True
    if context.options.keep_metadata or _has_placed_mask(context, item):
        return False
    if item.is_clip and is_clip(source.file(item.name)):
        return _is_clip_alike(context, item)
    is_mapped = item.size > LARGE_BYTES or format_of(item.name) == NPY
    data = arrays.map_file(source.file(item.name)) if is_mapped else source.read(item.name)
    options, format = replace(context.reading(item), draft=None), signed_format(data[:HEAD_BYTES])
    if format == NPY:
        picture = arrays.read(data, options)
        usual = "dhwc" if options.volume else "fhwc"[-arrays.view_array(data).ndim :]
        if options.layout not in (None, usual) or _had_alpha(picture, context, item):
            return False
        pixel = in_color(replace(picture, pixels=picture.pixels[:1, :1, :1]), options)
        return _is_treated_alike(context, item, pixel, picture.pixels.shape)
    if stated := _from_header(data, format, options):
        pixel, shape = in_color(stated[0], options), stated[1]
        if context.keeps_coding(item) and jpeg.bare_jpeg(data[:], options, pixel.pixels.shape[3]):
            return False
        return _is_treated_alike(context, item, pixel, shape)
    picture = read_picture(data, options, item.name)
    if picture.pixels.dtype != UINT8 or has_bands(picture, picture.pixels.shape[3]):
        return False
    if not _is_treated_alike(context, item, picture, picture.pixels.shape):
        return False
    has_same_decoder = format in (WEBP, HEIC)
    return has_same_decoder or _has_same_pixels(picture, data, format)


def _from_header(
    data: Data, format: Format | None, options: ReadOptions
) -> tuple[Picture, tuple[int, ...]] | None:
    """The commonest files need no decoding: one pixel stands for all, beside their size."""
    if format == JPG:
        header = jpeg.read_header(data[:])
        (width, height), channels = header.size(options), min(header.components, 3)
        facts: dict[str, Any] = {"icc": fitting_icc(header.icc, channels), "orientation": header.orientation}
        if header.components == 4 and header.icc and not options.as_stored:
            facts["notes"] = (CONVERTED,)
    elif format == PNG and data[24] <= 8 and _TELLING_CHUNKS.isdisjoint(dict(png_chunks(data[:]))):
        width, height = int.from_bytes(data[16:20]), int.from_bytes(data[20:24])
        channels, facts = _PNG_CHANNELS[data[25]], {}
    else:
        return None
    pixel = np.zeros((1, 1, 1, channels), UINT8)
    kind: Kind = "volume" if options.volume else "image"
    return replace(Picture(pixel, kind, alpha=channels in (2, 4)), **facts), (1, height, width)


def _had_alpha(array: Picture, context: Context, item: Item) -> bool:
    """The second or fourth channel was transparency wherever colours were asked for. Now it is a band."""
    is_colour = context.settings.color != "auto" or item.format not in (NPY, PNG)
    return array.pixels.shape[3] in (2, 4) and context.options.color == "auto" and is_colour


def _is_treated_alike(context: Context, item: Item, picture: Picture[Any], shape: tuple[int, ...]) -> bool:
    channels = picture.pixels.shape[3]
    picture, _ = described(context, item, picture, channels)
    if {CONVERTED, TONE_MAPPED}.intersection(picture.notes) or picture.nodata is not None:
        return False
    if context.options.as_stored and picture.orientation != 1:
        return False
    if item.format == TIFF and _has_axes(picture):
        return False
    if (picture.hdr and item.format == PNG) or (picture.alpha and item.format.video):
        return False
    form = Form(np.array([shape[:3]]), channels)
    return _are_steps_alike(context, item, replace(Batch.of(picture.kind, form), alpha=picture.alpha))


def _are_steps_alike(context: Context, item: Item, batch: Batch) -> bool:
    """Stencils took no notice of alpha, and a video's sides were not made even."""
    if not batch.alpha and not item.format.video:
        return True
    then, now = (
        context.settings.chain.apply(replace(batch, is_for_video=is_even))
        for is_even in (False, item.format.video)
    )
    has_same_sizes = np.array_equal([it.sizes for it in then.forms], [it.sizes for it in now.forms])
    return has_same_sizes and not any(isinstance(op, Alpha) for op in now.ops)


def _has_axes(picture: Picture[Any]) -> bool:
    """Whether its file says more of them than a TIFF output then did."""
    if not isinstance(axes := picture.space, Axes):
        return False
    return bool(axes.dialect != "plain" or axes.world or set(axes.spacing) - {None, 1})


def _has_placed_mask(context: Context, item: Item) -> bool:
    from ..labels.mask_files import decode_mask

    for name in (ticket.file[0] for ticket in item.tickets if ticket.file):
        if format_of(name) == TIFF:
            mask = decode_mask(context.source.read(name), TIFF, context.options.max_pixels)[1].picture
            if mask and (_has_axes(mask) or mask.nodata is not None):
                return True
    return False


def _is_clip_alike(context: Context, item: Item) -> bool:
    from ..codecs.video.reading import Clip
    from .clip_source import ClipSource

    source = ClipSource(context, item)
    clip, options = source.clip, context.reading(item)
    if clip.view.tones or clip.view.channels == 4 or "deinterlaced" in clip.notes:
        return False
    if options.as_stored:
        shown = Clip(clip.path, replace(options, as_stored=False)).view
        if shown.is_transposed or shown.flipped:
            return False
    height, width, channels = source.shape
    form = Form(np.array([[source.expected_count, height, width]]), channels)
    return _are_steps_alike(context, item, Batch.of("volume" if options.volume else "frames", form))


def _has_same_pixels(picture: Picture[Any], data: Data, format: Format | None) -> bool:
    for now, then in zip_longest(picture.pixels, _frames_then(data)):
        if now is None or then is None:
            return False
        shown = then if format == TIFF else upright(then, picture.orientation)  # Pillow turns a TIFF
        if not np.array_equal(now, with_channels(np.ascontiguousarray(shown), now.shape[2])):
            return False
    return True


def _frames_then(data: Data) -> Iterator[Array]:
    """As Pillow gives them, which keeps the high byte of 16-bit colour."""
    from PIL import Image, ImageSequence

    with Image.open(io.BytesIO(data), formats=["PNG", "TIFF", "GIF", "BMP", "AVIF"]) as image:
        for number, frame in enumerate(ImageSequence.Iterator(image)):
            tags = getattr(frame, "tag_v2", {})
            is_fallback = number == 0 and image.info.get("default_image")
            if is_fallback or tags.get(_SUBFILE_TYPE, 0) & _PREVIEW_OR_MASK:
                continue
            if frame.mode == "F" or frame.mode.startswith("I;16"):
                white = 1 if frame.mode == "F" else 2 ** max(tags.get(_BITS, [16])) - 1
                yield np.rint(np.asarray(frame)[..., None] * (255 / white)).astype(UINT8)
            else:
                yield np.asarray(frame.convert("RGBA"))
