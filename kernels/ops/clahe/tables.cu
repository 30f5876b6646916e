// A thread block counts one tile, clips its histogram and writes its table. For plain bytes there are COPIES of each
// bin in shared memory. Otherwise COPIES is 0, and the bins lie in `scratch`.
#include "cuda/job.cuh"
#include "cuda/scan.cuh"
#include "cuda/span.cuh"
#include "ops/clahe/plane.cuh"

constexpr int WORDS = 3, GROUP_PIXELS = 4 * WORDS / FORMAT::SIZE, LOADS_IN_FLIGHT = 4;

__shared__ __align__(16) u32 shared_bins[COPIES ? 256 * COPIES : 1];

// Calls `look(row, column, rows from there to the thread's next)`, with neighbouring threads on neighbouring columns.
template <int ROWS_AT_ONCE, class Look> __forceinline__ void spread(int rows, int columns, Look look) {
    if (!columns) return;
    const u32 lanes = min(columns, THREADS), apart = THREADS / lanes, top = threadIdx.x / lanes;
    if (top >= apart) return;
    ROLLED for (int column = threadIdx.x - top * lanes; column < columns; column += lanes)
        ROLLED for (int row = top; row < rows; row += ROWS_AT_ONCE * apart) look(row, column, apart);
}

// A tile may reach past the plane, which is reflected there.
__forceinline__ void count(const Plane& plane, int set, int top, int left, u32* bins) {
    constexpr int APART = COPIES ? COPIES : 1;
    const int height = plane.tile_size[DOWN], width = plane.tile_size[ACROSS];
    const auto line = [&](int row) {
        return in_global(plane.source + border_index(top + row, plane.size[DOWN], REFLECT_101) * plane.pitch);
    };
    int done = 0;
    if constexpr (COPIES > 0) {
        const int groups = max(min(width, plane.size[ACROSS] - left), 0) / GROUP_PIXELS;
        done = groups * GROUP_PIXELS;
        spread<LOADS_IN_FLIGHT>(height, groups, [&](int row, int group, int apart) {
            using Group = Span<WORDS, u32>;
            Group spans[LOADS_IN_FLIGHT];
            const i64 offset = i64(left + group * GROUP_PIXELS) * FORMAT::SIZE;
            UNROLL for (int i = 0; i < LOADS_IN_FLIGHT; i++)
                spans[i].fetch(line(min(row + i * apart, height - 1)) + offset, Group::covering(0, 4 * WORDS));
            UNROLL for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
                if (row + i * apart >= height) break;
                const Words<WORDS> words = spans[i].aligned();
                Level values[4 * WORDS];
                UNROLL for (int v = 0; v < 4 * WORDS; v++) values[v] = words.byte(v);
                UNROLL for (int v = 0; v < 4 * WORDS; v += FORMAT::SIZE)
                    if (plane.is_seen(values + v, 0)) atomicAdd(bins + luma_of(values + v) * APART, 1);
            }
        });
    }
    spread<1>(height, width - done, [&](int row, int column, int) {
        const int x = border_index(left + done + column, plane.size[ACROSS], REFLECT_101);
        const Level* pixel = reinterpret_cast<const Level*>(line(row)) + i64(x) * FORMAT::SIZE;
        if (plane.is_seen(pixel, set)) atomicAdd(bins + plane.luma(pixel, set) * APART, 1);
    });
}

// A thread has every THREADS-th level, whose count is `counted(level)`.
template <class Counted> __forceinline__ void flatten(int levels, double clip, Counted counted, Level* table) {
    u32 total, kept, own = 0;
    for (int level = threadIdx.x; level < levels; level += THREADS) own += counted(level);
    sum_before<THREADS>(own, total);
    const u32 limit = min(max(clip * total / levels, 1.0), double(~0u));
    own = 0;
    for (int level = threadIdx.x; level < levels; level += THREADS) own += min(counted(level), limit);
    sum_before<THREADS>(own, kept);

    const u32 each = (total - kept) / levels, left = (total - kept) % levels, step = levels / max(left, 1u);
    const float scale = float(levels - 1) / float(total);
    u32 before = 0, in_round;
    for (u32 first = 0; first < levels; first += THREADS, before += in_round) {
        const u32 level = first + threadIdx.x, here = level < levels ? min(counted(level), limit) : 0;
        const u32 clipped = before + sum_before<THREADS>(here, in_round) + here;
        const u32 through = clipped + each * (level + 1) + min(level / step + 1, left);
        if (level < levels) table[level] = total ? __float2int_rn(float(through) * scale) : level;
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) tables(const Plane* __restrict__ planes, u32 each, u32* scratch) {
    // Backwards, so that the pixels which the next launch reads first are still in the cache.
    const u32 block = gridDim.x - 1 - blockIdx.x, number = block % each;
    const Plane plane = planes[block / each];
    const int levels = COPIES ? 256 : plane.levels();
    const int line = number / plane.tiles[ACROSS], set = line / plane.tiles[DOWN];
    const int top = line % plane.tiles[DOWN] * plane.tile_size[DOWN];
    const int left = number % plane.tiles[ACROSS] * plane.tile_size[ACROSS];
    Level* table = in_global(plane.tables + i64(number) * levels);

    if constexpr (COPIES > 0) {
        static_assert(THREADS == 256);
        UNROLL for (int i = 0; i < COPIES; i++) shared_bins[i * THREADS + threadIdx.x] = 0;
        __syncthreads();
        count(plane, set, top, left, shared_bins + threadIdx.x % COPIES);
        __syncthreads();
        u32 own = 0;
        UNROLL for (int i = 0; i < COPIES; i++)
            own += shared_bins[threadIdx.x * COPIES + (threadIdx.x / 2 + i) % COPIES];
        flatten(levels, plane.clip, [&](int) { return own; }, table);
    } else {
        u32* bins = scratch + i64(block) * levels;
        for (int level = threadIdx.x; level < levels; level += THREADS) bins[level] = 0;
        __syncthreads();
        count(plane, set, top, left, bins);
        __syncthreads();
        // Atomic additions pass by the nearest cache, which may hold the zeros.
        flatten(levels, plane.clip, [&](int level) -> u32 { return static_cast<volatile u32*>(bins)[level]; }, table);
    }
}
