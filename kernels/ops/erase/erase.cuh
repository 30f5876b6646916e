#pragma once
#include "cuda/job.cuh"
#include "cuda/pixel_format.cuh"

template <class Format> struct Erase {
    using Level = typename Format::Level;

    struct Terms {
        Format format;
        i64 applies;
        Triple start, stop;
        Level fill[Format::SIZE];
    };

    const Triple start, stop;
    const Level* fill;

    Erase(const Terms& terms) : start(terms.start), stop(terms.stop), fill(terms.fill) {}

    Level operator()(const Level* pixel, int channel, Triple at) const {
        const bool is_in_box = is_inside(at.z - start.z, stop.z - start.z) &
                               is_inside(at.y - start.y, stop.y - start.y) &
                               is_inside(at.x - start.x, stop.x - start.x);
        const Level painted = fill[channel], own = pixel[channel];
        return is_in_box ? painted : own;
    }
};
