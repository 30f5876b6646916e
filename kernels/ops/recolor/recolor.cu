// Grey or RGB through each job's colour table. A thread has a column of whole pixels.
// The job's `table` is the curves, `weights` the grid, `divisors[0]` its side, and `tones` the encoding.
#include "cuda/values.cuh"

constexpr int COLORS = CHANNELS < 3 ? 1 : 3;
constexpr int LEVELS = 1 << 8 * sizeof(Source);
constexpr int CELL = 1 << CELL_BITS, STEP = 1 << STEP_BITS;

struct Pixel {
    Source values[CHANNELS];

    // Where a level is in the curves. Grey stands for all three.
    int entry(int channel) const { return channel * LEVELS + values[channel % COLORS]; }
};

__forceinline__ void add(const int* curves, const Pixel& pixel, int (&light)[COLORS]) {
    UNROLL for (int c = 0; c < COLORS; c++) {
        light[c] = 0;
        UNROLL for (int axis = 0; axis < 3; axis++) light[c] += __ldg(curves + 3 * pixel.entry(axis) + c);
    }
}

struct Axis {
    int fraction, stride;
};

__forceinline__ void put_larger_first(Axis& first, Axis& second) {
    const Axis one = first, other = second;
    const bool is_in_order = one.fraction >= other.fraction;
    first = is_in_order ? one : other;
    second = is_in_order ? other : one;
}

__forceinline__ void interpolate(const int* curves, const int* grid, int side, const Pixel& pixel,
                                 int (&light)[COLORS]) {
    Axis axes[3] = {{0, 3 * side * side}, {0, 3 * side}, {0, 3}};
    const int* corner = grid;
    UNROLL for (int axis = 0; axis < 3; axis++) {
        const int position = __ldg(curves + pixel.entry(axis));
        corner += (position >> CELL_BITS) * axes[axis].stride;
        axes[axis].fraction = position & (CELL - 1);
    }
    put_larger_first(axes[0], axes[1]);
    put_larger_first(axes[1], axes[2]);
    put_larger_first(axes[0], axes[1]);
    UNROLL for (int c = 0; c < COLORS; c++) {
        const int* node = corner + c;
        i64 sum = i64(__ldg(node)) * CELL;
        UNROLL for (int axis = 0; axis < 3; axis++) {
            const int* next = node + axes[axis].stride;
            sum += i64(__ldg(next) - __ldg(node)) * axes[axis].fraction;
            node = next;
        }
        light[c] = sum >> CELL_BITS;
    }
}

__forceinline__ Source encoded(const Source* encoding, int light) {
    light = min(max(light, 0), 1 << LIGHT_BITS);
    if constexpr (sizeof(Source) == 1) {
        return __ldg(encoding + ((light + STEP / 2) >> STEP_BITS));
    } else {
        const int low = __ldg(encoding + (light >> STEP_BITS)), high = __ldg(encoding + (light >> STEP_BITS) + 1);
        return low + (((high - low) * (light & (STEP - 1)) + STEP / 2) >> STEP_BITS);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) recolor(TILE_PARAMETERS) {
    constexpr int AT_ONCE = 4;  // a store would hold up the loads after it
    const Strip strip(jobs, owners, tiles_each);
    if (threadIdx.x * CHANNELS >= strip.columns) return;
    const Column column = strip.column(threadIdx.x * CHANNELS);
    const int *curves = static_cast<const int*>(strip.job.table), *grid = static_cast<const int*>(strip.job.weights);
    const Source* encoding = reinterpret_cast<const Source*>(strip.job.tones);
    const int side = strip.job.divisors[0];
    const i64 target_channel = strip.job.target_channel;

    ROLLED for (int top = 0; top < strip.rows; top += AT_ONCE) {
        Pixel pixels[AT_ONCE];
        UNROLL for (int r = 0; r < AT_ONCE; r++) {
            const Source* source = strip.under(min(top + r, strip.rows - 1), column.x);
            UNROLL for (int c = 0; c < CHANNELS; c++) pixels[r].values[c] = __ldg(source + c);
        }
        UNROLL for (int r = 0; r < AT_ONCE; r++) {
            if (!curves) continue;
            int light[COLORS];
            if (grid) interpolate(curves, grid, side, pixels[r], light);
            else add(curves, pixels[r], light);
            UNROLL for (int c = 0; c < COLORS; c++) pixels[r].values[c] = encoded(encoding, light[c]);
        }
        UNROLL for (int r = 0; r < AT_ONCE; r++) {
            if (top + r >= strip.rows) continue;
            Column channel = column;
            UNROLL for (int c = 0; c < CHANNELS; c++, channel.target += target_channel)
                channel.store(top + r, pixels[r].values[c]);
        }
    }
}
