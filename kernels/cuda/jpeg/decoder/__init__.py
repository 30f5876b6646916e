"""Decode a ragged batch of JPEG files to the pixels of libjpeg-turbo.

Files are parsed, their Huffman codes become coefficients, those become samples, and those pixels.
A file that libjpeg might read in any other way, or complain of, is in doubt and left to the CPU.
"""

from ...compiler import Program

THREADS, PROGRESSIVE_THREADS = 256, 128
STRETCH_BYTES, TILE_SIDE = 512, 64
DECODER = Program.of(
    "cuda/jpeg/decoder/decoder.cu",
    THREADS=THREADS,
    PROGRESSIVE_THREADS=PROGRESSIVE_THREADS,
    STRETCH_BYTES=STRETCH_BYTES,
    TILE_SIDE=TILE_SIDE,
)
