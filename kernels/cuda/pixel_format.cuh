// What the values of a pixel mean: see pixel_format.py.
#pragma once
#include "cuda/reals.cuh"

template <class T, class F, int COUNT, bool ALPHA, bool RGB, bool NODATA>
struct PixelFormat {
    using Level = T;
    using Float = F;
    static constexpr int SIZE = COUNT, COLOURS = COUNT - ALPHA;
    static constexpr bool IS_RGB = RGB, IS_FLOAT = Limits<T>::IS_FLOAT;
    static constexpr bool IS_UNSIGNED = !IS_FLOAT && Limits<T>::LOWEST == 0;

    Float white, low, high, nodata, displaced;

    static Float widened(Level level) { return real<Float>(level); }

    bool is_missing(Level level) const {
        return (IS_FLOAT && isnan(widened(level))) || (NODATA && widened(level) == nodata);
    }

    bool is_unseen(const Level* pixel, int channel) const {
        return is_missing(pixel[channel]) || (ALPHA && !(widened(pixel[SIZE - 1]) > 0));
    }

    // Of a value within the limits. An addition rounds at four times the rate of a conversion.
    static Level narrowed(Float value) {
        if constexpr (!IS_FLOAT && sizeof(Float) == 4) return Level(__float_as_int(value + 0x1.8p23f));
        else return stored<Level>(value);
    }

    // `result`, unless the source is alpha or missing, and never the level of no-data.
    Level protect(Level result, Level source, int channel) const {
        if (channel >= COLOURS || is_missing(source)) return source;
        return NODATA && widened(result) == nodata ? stored<Level>(displaced) : result;
    }
};
