#pragma once
#include "cuda/job.cuh"
#include "cuda/pixel_format.cuh"

template <class Format> struct Invert {
    using Level = typename Format::Level;

    struct Terms {
        Format format;
        i64 applies;
    };

    const Format format;

    Invert(const Terms& terms) : format(terms.format) {}

    Level operator()(const Level* pixel, int channel, Triple) const {
        const auto level = format.widened(pixel[channel]);
        const auto inverse =
            Format::IS_FLOAT ? format.white - level : max(format.low + format.high - level, format.low);
        return format.protect(format.narrowed(inverse), pixel[channel], channel);
    }
};
