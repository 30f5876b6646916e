#pragma once
#include "cuda/types.cuh"

// A row of the table that image.py describes.
struct Image {
    u8* pixels;
    i64 pitch;
    int height, width;
};
