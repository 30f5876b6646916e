"""TIFF files written by tifffile, and results as pixmill writes them."""

import io
from dataclasses import replace

import numpy as np
import tifffile

from pixmill.engine.batch import Batch
from pixmill.engine.chain import Chain
from pixmill.engine.codecs.formats import TIFF
from pixmill.engine.codecs.stills import encode_picture
from pixmill.kernels.ops import Form


def tiff(*pages, byteorder="<", bigtiff=False, imagej=False, ome=False, **settings):
    """Each page is an array, or an array and its own settings."""
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream, byteorder=byteorder, bigtiff=bigtiff, imagej=imagej, ome=ome) as writer:
        for page in pages:
            array, own = page if isinstance(page, tuple) else (page, {})
            writer.write(array, **settings | own)
    return stream.getvalue()


def ramp(*shape, dtype=np.uint16):
    """No two samples are alike, as far as the type allows."""
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)


def moved(picture, *steps):
    """By nearest neighbour, as a mask is."""
    form = Form(np.array([picture.pixels.shape[:3]]), picture.pixels.shape[3])
    (motion,) = Chain(steps, picture.kind == "volume").apply(Batch.of(picture.kind, form)).motions
    return replace(picture, pixels=motion.carry(picture.pixels), space=picture.space.moved(motion))


def rewritten(picture):
    return tifffile.TiffFile(io.BytesIO(encode_picture(picture, TIFF)))
