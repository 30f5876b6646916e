// Normal noise from a counter, as in __init__.py.
#pragma once
#include "cuda/job.cuh"
#include "cuda/pixel_format.cuh"
#include "cuda/series.cuh"

__forceinline__ u32 scrambled(u32 bits) {
    bits = (bits ^ bits >> 16) * 0x85ebca6b;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35;
    return bits ^ bits >> 16;
}

__forceinline__ float normal_of(u32 bits) {
    const float x = sqrtf(1 - binary_logarithm(float(int(bits >> 8 | 1)) * 0x1p-24f));
    const float distance =
        polynomial(x, -0.00032032284f, 0.006888596f, -0.06185305f, 0.30203298f, -0.8806327f, 2.795889f, -2.1615438f);
    return bits & 1 ? distance : -distance;
}

template <class Format> struct Noise {
    using Level = typename Format::Level;
    using Float = typename Format::Float;

    struct Terms {
        Format format;
        i64 applies;
        Float sigma;
        u32 key[2];
    };

    const Terms terms;

    Noise(const Terms& terms) : terms(terms) {}

    Level operator()(const Level* pixel, int channel, Triple at) const {
        const Format& format = terms.format;
        const u32 first = scrambled(scrambled(terms.key[0] ^ at.z) + at.y);
        const u32 second = scrambled(scrambled(terms.key[1] + at.z) ^ at.y);
        const u32 bits = scrambled(scrambled(first + u32(at.x) * Format::SIZE + channel) ^ second);
        const Float value = format.widened(pixel[channel]) + Float(normal_of(bits)) * terms.sigma;
        const Float limited = Format::IS_FLOAT ? value : min(max(value, format.low), format.high);
        return format.protect(format.narrowed(limited), pixel[channel], channel);
    }
};
