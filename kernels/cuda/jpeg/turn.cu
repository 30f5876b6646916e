// Copies images upright by their EXIF orientations. Needs CHANNELS.
#include "cuda/jpeg/image.cuh"

// A thread block moves squares of pixels, which are compact in both images however they are turned.
constexpr int SIDE = 16;

extern "C" __global__ void __launch_bounds__(SIDE * SIDE)
turn(const Image* stored, const Image* upright, const i64* orientations) {
    const Image from = stored[blockIdx.x], to = upright[blockIdx.x];
    const int orientation = orientations[blockIdx.x];
    const bool transposed = orientation >= 5;
    const bool upside_down = (orientation - 1) & 2, mirrored = orientation & 2;
    const int y = blockIdx.y * SIDE + threadIdx.x / SIDE;
    if (y >= to.height) return;
    for (int x = threadIdx.x % SIDE; x < to.width; x += SIDE) {
        const int row = upside_down ? to.height - 1 - y : y, column = mirrored ? to.width - 1 - x : x;
        const u8* source =
            from.pixels + (transposed ? column : row) * from.pitch + (transposed ? row : column) * CHANNELS;
        u8* target = to.pixels + y * to.pitch + x * CHANNELS;
        UNROLL for (int channel = 0; channel < CHANNELS; ++channel) target[channel] = __ldg(source + channel);
    }
}
