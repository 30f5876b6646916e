// Warps the types other than uint8. The job's `table` is the fill.
#include "ops/warp/position.cuh"
#include "cuda/values.cuh"

// A pixel without weight does not count, even if it is NaN, and infinity beside itself stays so.
__forceinline__ Real between(Real first, Real second, u32 fraction) {
    if (fraction == 0 || first == second) return first;
    return first + (second - first) * (Real(fraction) * (Real(1) / (1 << BITS)));
}

template <class Value> __forceinline__ Result mixed(const Position& from, Value value) {
    if constexpr (BITS == 0) {
        return value(from.row(), from.column());
    } else {
        Real four[4];
        UNROLL for (int i = 0; i < 4; i++) four[i] = real<Real>(value(from.row() + i / 2, from.column() + i % 2));
        if (SKIPS_NAN) {
            const bool is_right = int(from.x) < 0, is_below = int(from.y) < 0;
            const Real nearest = is_below ? (is_right ? four[3] : four[2]) : (is_right ? four[1] : four[0]);
            UNROLL for (Real& each : four) each = isnan(each) ? nearest : each;
        }
        const Real top = between(four[0], four[1], from.right()), bottom = between(four[2], four[3], from.right());
        return stored<Result>(between(top, bottom, from.below()));
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) warp_values(TILE_PARAMETERS) {
    constexpr int AT_ONCE = 4;  // a store would hold up the loads after it
    const Strip strip(jobs, owners, tiles_each);
    if (threadIdx.x >= strip.columns) return;
    const Job& job = strip.job;
    const Column column = strip.column(threadIdx.x);
    const Mapping mapping(job);
    const Position first = mapping.at(job.start.x + column.x, job.start.y + strip.y);
    const Source fill = static_cast<const Source*>(job.table)[column.channel];
    const u8* plane = reinterpret_cast<const u8*>(strip.pixel(job.start.z + strip.z, 0, 0) + column.channel);
    const i64 pitch = job.source_pitch;
    const int width = job.bounds.x, height = job.bounds.y;
    const auto value = [&](int y, int x) {
        const bool is_pixel = is_inside(y, height) && is_inside(x, width);
        return is_pixel ? in_source(plane + y * pitch + i64(x) * int(CHANNELS * sizeof(Source))) : fill;
    };
    ROLLED for (int top = 0; top < strip.rows; top += AT_ONCE) {
        Result results[AT_ONCE];
        UNROLL for (int r = 0; r < AT_ONCE; r++)
            results[r] = mixed(first.plus(mapping.down, min(top + r, strip.rows - 1)), value);
        UNROLL for (int r = 0; r < AT_ONCE; r++)
            if (top + r < strip.rows) column.store(top + r, results[r]);
    }
}
