// 8-bit 4:2:0 to RGB and back, with the arithmetic of engine/codecs/video/yuv.py.
// A thread takes the four pixels that share one chroma sample. blockIdx.y is the frame.
#include "cuda/types.cuh"

struct Mixing {
    float weights[3][3];
    float black;
};

// A frame of even sides, whose three planes follow each other.
struct Planes {
    int height, width;
    u8* luma;

    Planes(u8* frames, int height, int width)
        : height(height), width(width), luma(frames + blockIdx.y * area() * 3 / 2) {}

    i64 area() const { return i64(height) * width; }
    u8& brightness(int y, int x) const { return luma[i64(y) * width + x]; }
    u8& chroma(int plane, int y, int x) const {
        return luma[area() + plane * area() / 4 + i64(y) * (width / 2) + x];
    }
    i64 pixel(int y, int x) const { return 3 * (blockIdx.y * area() + i64(y) * width + x); }
};

u8 level(float value) { return min(max(int(value + 0.5f), 0), 255); }

u8 mix(const float (&shares)[3], const int (&rgb)[3], float offset) {
    return level(shares[0] * rgb[0] + shares[1] * rgb[1] + shares[2] * rgb[2] + offset);
}

// Chroma at pixel (y, x), centred on 0 and times 8.
float widened(const Planes& frame, int plane, int y, int x) {
    const int near = y / 2, far = min(max(near + 2 * (y % 2) - 1, 0), frame.height / 2 - 1);
    const auto blend = [&](int column) {
        return 3 * frame.chroma(plane, near, column) + frame.chroma(plane, far, column) - 512;
    };
    return blend(x / 2) + blend(min((x + 1) / 2, frame.width / 2 - 1));
}

extern "C" __global__ void to_rgb(u8* frames, u8* pixels, int height, int width, Mixing mixing) {
    const Planes frame(frames, height, width);
    const i64 square = i64(blockIdx.x) * blockDim.x + threadIdx.x;
    if (square >= frame.area() / 4) return;
    const int top = square / (width / 2) * 2, left = square % (width / 2) * 2;
    const auto& weights = mixing.weights;
    UNROLL for (int corner = 0; corner < 4; ++corner) {
        const int y = top + corner / 2, x = left + corner % 2;
        const float grey = weights[0][0] * (frame.brightness(y, x) - mixing.black);
        const float cb = widened(frame, 0, y, x), cr = widened(frame, 1, y, x);
        u8* rgb = pixels + frame.pixel(y, x);
        rgb[0] = level(grey + weights[0][2] * cr);
        rgb[1] = level(grey + weights[1][1] * cb + weights[1][2] * cr);
        rgb[2] = level(grey + weights[2][1] * cb);
    }
}

extern "C" __global__ void from_rgb(const u8* pixels, u8* frames, int height, int width, Mixing mixing) {
    const Planes frame(frames, height, width);
    const i64 square = i64(blockIdx.x) * blockDim.x + threadIdx.x;
    if (square >= frame.area() / 4) return;
    const int top = square / (width / 2) * 2, left = square % (width / 2) * 2;
    int sums[3] = {};  // of the even column twice and its neighbours once
    UNROLL for (int y = top; y < top + 2; ++y) {
        UNROLL for (int step = -1; step <= 1; ++step) {
            const u8* pixel = pixels + frame.pixel(y, max(left + step, 0));
            const int rgb[3] = {pixel[0], pixel[1], pixel[2]};
            if (step >= 0) frame.brightness(y, left + step) = mix(mixing.weights[0], rgb, mixing.black);
            UNROLL for (int channel = 0; channel < 3; ++channel) sums[channel] += (step ? 1 : 2) * rgb[channel];
        }
    }
    frame.chroma(0, top / 2, left / 2) = mix(mixing.weights[1], sums, 128);
    frame.chroma(1, top / 2, left / 2) = mix(mixing.weights[2], sums, 128);
}
