// Brightness, contrast, saturation, gamma and hue, in the operations of __init__.py.
#pragma once
#include "cuda/job.cuh"
#include "cuda/pixel_format.cuh"
#include "cuda/series.cuh"

constexpr int FRACTION_BITS = 30, UNIT = 1 << FRACTION_BITS;

struct ColourSums {
    i64 whole, fraction, count;
};

template <class Format, bool CONTRAST, bool SATURATION, bool GAMMA, bool HUE> struct Color {
    using Level = typename Format::Level;
    using Float = typename Format::Float;

    struct Terms {
        Format format;
        i64 applies;
        Float low, high, gain, contrast, saturation, turns[3];
        float gamma;
        ColourSums sums[3];
    };

    const Terms terms;
    const Float offset;

    Color(const Terms& terms) : terms(terms), offset(CONTRAST ? mean() * (1.0 - terms.contrast) : 0) {}

    double mean() const {
        constexpr double WEIGHTS[] = {299, 587, 114};
        double total = 0, count = 0;
        UNROLL for (int c = 0; c < 3; c++) {
            const ColourSums& sums = terms.sums[c];
            const i64 whole = sums.whole + (sums.fraction >> FRACTION_BITS);
            total += WEIGHTS[c] * (double(whole) + double(u32(sums.fraction) % UNIT) / UNIT);
            count += WEIGHTS[c] * double(sums.count);
        }
        return total / max(count, 1.0);
    }

    // Any instruction clamps to 0..1 for nothing.
    Float clamped(Float share) const {
        return Format::IS_UNSIGNED ? __saturatef(share) : min(max(share, terms.low), terms.high);
    }

    bool is_infinite(Level level) const { return Format::IS_FLOAT && isinf(Format::widened(level)); }
    bool is_known(Level level) const { return !terms.format.is_missing(level) && !is_infinite(level); }
    Float brightened(Level level) const { return clamped(Format::widened(level) * terms.gain); }
    Float curved(Float share) const { return GAMMA ? clamped(power(share, terms.gamma)) : share; }

    Float contrasted(Level level) const {
        return CONTRAST ? clamped(brightened(level) * terms.contrast + offset) : brightened(level);
    }

    Float turned(Float r, Float g, Float b, Float turn) const {
        const Float most = max(max(r, g), b), least = min(min(r, g), b), chroma = most - least;
        const Float from_red = g - b, from_green = b - r + 2 * chroma, from_blue = r - g + 4 * chroma;
        const Float hue = r == most ? from_red : g == most ? from_green : from_blue;
        const Float nearness = fabs(fabs(hue + turn * chroma) - 3 * chroma) - chroma;
        return least + min(Format::IS_UNSIGNED ? Float(__saturatef(nearness)) : max(nearness, Float(0)), chroma);
    }

    // One of a pixel's three colours, after the stages that mix them.
    Float mixed(const Level* rgb, int colour) const {
        Float r = contrasted(rgb[0]), g = contrasted(rgb[1]), b = contrasted(rgb[2]);
        if (SATURATION) {
            const Float factor = terms.saturation, grey = (r * 0.299f + g * 0.587f + b * 0.114f) * (1 - factor);
            r = clamped(r * factor + grey), g = clamped(g * factor + grey), b = clamped(b * factor + grey);
        }
        const auto own = [&](Float red, Float green, Float blue) {
            return colour == 0 ? red : colour == 1 ? green : blue;
        };
        if (!HUE) return curved(own(r, g, b));
        return turned(curved(r), curved(g), curved(b), own(terms.turns[0], terms.turns[1], terms.turns[2]));
    }

    Level operator()(const Level* pixel, int channel, Triple) const {
        const Level level = pixel[channel];
        if (channel >= Format::COLOURS || is_infinite(level)) return level;
        const Level* rgb = pixel + channel - channel % 3;
        const bool mixes = (SATURATION || HUE) && is_known(rgb[0]) && is_known(rgb[1]) && is_known(rgb[2]);
        const Float result = (mixes ? mixed(rgb, channel % 3) : curved(contrasted(level))) * terms.format.white;
        return terms.format.protect(Format::narrowed(Format::IS_FLOAT ? result + 0 : result), level, channel);
    }
};
