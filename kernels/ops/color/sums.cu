// Adds up the brightened colours for contrast, into the terms that are the job's weights.
#include "cuda/values.cuh"
#include "ops/retouch/retouch.cuh"

constexpr Real LARGEST_SUMMAND = 0x1p32;

template <class Format, bool... STAGES>
__forceinline__ void add_sums(const Strip& strip, const Color<Format, STAGES...>& color, ColourSums* totals) {
    __shared__ u64 in_block[3][3];
    if (threadIdx.x < 9) in_block[threadIdx.x / 3][threadIdx.x % 3] = 0;
    __syncthreads();
    const Column column = strip.column(min(threadIdx.x, strip.columns - 1));
    i64 whole = 0, fraction = 0, count = 0;
    if (threadIdx.x < strip.columns && column.channel < Format::COLOURS) {
        const u8* address = reinterpret_cast<const u8*>(strip.under(0, column.x));
        const i64 pitch = strip.job.source_pitch;
        _Pragma("unroll 8") for (int row = 0; row < strip.rows; row++, address += pitch) {
            const Source* pixel = in_global(reinterpret_cast<const Source*>(address));
            const Source level = pixel[column.channel];
            if (!color.is_known(level) || color.terms.format.is_unseen(pixel, column.channel)) continue;
            const Real share = color.brightened(level);
            if constexpr (Format::IS_UNSIGNED) {
                fraction += u32(share * UNIT);
            } else {
                const i64 fixed = min(max(share, -LARGEST_SUMMAND), LARGEST_SUMMAND) * UNIT;
                whole += fixed >> FRACTION_BITS, fraction += fixed & UNIT - 1;
            }
            count++;
        }
    }
    // Lanes of one colour lie STRIDE apart.
    constexpr int STRIDE = Format::IS_RGB ? (Format::SIZE == 4 ? 4 : 3) : 1;
    const int lane = threadIdx.x % WARP, colour = (strip.first + threadIdx.x) % STRIDE;
    u64 sums[] = {u64(whole), u64(fraction), u64(count)};
    UNROLL for (int i = 0; i < 3; i++) {
        UNROLL for (int distance = STRIDE; distance < WARP; distance *= 2) {
            const u64 later = __shfl_down_sync(WHOLE_WARP, sums[i], distance);
            if (lane + distance < WARP) sums[i] += later;
        }
        if (lane < STRIDE && sums[i]) atomicAdd(&in_block[colour][i], sums[i]);
    }
    __syncthreads();
    if (threadIdx.x < 9)
        atomicAdd(reinterpret_cast<u64*>(totals) + threadIdx.x, in_block[threadIdx.x / 3][threadIdx.x % 3]);
}

extern "C" __global__ void __launch_bounds__(THREADS) sums(TILE_PARAMETERS) {
    const Strip strip(jobs, owners, tiles_each);
    const auto& terms = terms_at<RETOUCH>(strip.job.weights);
    add_sums(strip, RETOUCH(terms), const_cast<ColourSums*>(terms.sums));
}
