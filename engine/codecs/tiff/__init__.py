"""TIFF through tifffile: any bands, type and compression, ImageJ and OME stacks, and GeoTIFF."""

from .reading import read
from .writing import write

__all__ = ["read", "write"]
