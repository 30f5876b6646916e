// One of a resize's two passes, along the axis that each job names.
#include "ops/resample/footprint.cuh"
#include "cuda/ptx.cuh"
#include "cuda/store.cuh"
#include "cuda/tones.cuh"

constexpr int THREAD_ROWS = 4;
constexpr int HALF = 1 << (PRECISION - 1), ALPHA = CHANNELS - 1;

// Value i of a run of whole pixels.
template <int COUNT>
__forceinline__ int level(const Words<COUNT>& pixels, int i, bool has_alpha) {
    if (!PREMULTIPLIES || !has_alpha || i % CHANNELS == ALPHA) return pixels.byte(i);
    return (pixels.byte(i) * pixels.byte(i - i % CHANNELS + ALPHA) + 127) / 255;
}

// A thread takes one pixel in each of a few rows, which share its weights.
__forceinline__ void horizontal(const Tile& tile, const u8* corner, i64 pitch, bool has_alpha) {
    ROLLED for (u32 item = threadIdx.x; item < ROWS / THREAD_ROWS * TILE_PIXELS; item += THREADS) {
        const int top = item / TILE_PIXELS * THREAD_ROWS, pixel = item % TILE_PIXELS;
        if (top >= tile.rows || pixel >= tile.pixels) continue;
        Footprint footprint(tile.job.weights, tile.job.size.x, tile.x + pixel);
        const u8* taps = corner + top * pitch + i64(footprint.first - tile.x) * CHANNELS;
        int sums[THREAD_ROWS][CHANNELS];
        UNROLL for (int i = 0; i < THREAD_ROWS * CHANNELS; i++) sums[i / CHANNELS][i % CHANNELS] = HALF;
        ROLLED for (int left = footprint.count; left > 0; left -= GROUP, taps += GROUP * CHANNELS) {
            const Weights weights = footprint.next();
            Span<CHANNELS, u32> spans[THREAD_ROWS];
            const u32 wanted = spans->covering(0, min(left, GROUP) * CHANNELS);
            UNROLL for (int r = 0; r < THREAD_ROWS; r++)
                spans[r].fetch(taps + r * pitch, top + r < tile.rows ? wanted : 0);
            UNROLL for (int r = 0; r < THREAD_ROWS; r++) {
                const Words<CHANNELS> pixels = toned(spans[r].aligned(), 0);
                UNROLL for (int i = 0; i < GROUP * CHANNELS; i++)
                    sums[r][i % CHANNELS] += weights.of[i / CHANNELS] * level(pixels, i, has_alpha);
            }
        }
        UNROLL for (int r = 0; r < THREAD_ROWS; r++) {
            u8* result = results + (top + r) * RESULT_PITCH + pixel * CHANNELS;
            UNROLL for (int c = 0; c < CHANNELS; c++) result[c] = min(max(sums[r][c] >> PRECISION, 0), 255);
        }
    }
}

// A thread takes one chunk of a row.
__forceinline__ void vertical(const Tile& tile, const u8* corner, i64 pitch, bool has_alpha) {
    constexpr int ROW_CHUNKS = TILE_VALUES / CHUNK;
    ROLLED for (u32 item = threadIdx.x; item < tile.rows * ROW_CHUNKS; item += THREADS) {
        const int row = item / ROW_CHUNKS, column = item % ROW_CHUNKS * CHUNK;
        const int bytes = min(tile.values() - column, CHUNK);
        if (bytes <= 0) continue;
        Footprint footprint(tile.job.weights, tile.job.size.y, tile.y + row);
        const u8* taps = corner + (footprint.first - tile.y) * pitch + column;
        int sums[CHUNK];
        UNROLL for (int& sum : sums) sum = HALF;
        ROLLED for (int left = footprint.count; left > 0; left -= GROUP, taps += GROUP * pitch) {
            const Weights weights = footprint.next();
            ChunkSpan spans[GROUP];
            UNROLL for (int t = 0; t < GROUP; t++)
                spans[t].fetch(taps + t * pitch, t < left ? ChunkSpan::covering(0, bytes) : 0);
            UNROLL for (int t = 0; t < GROUP; t++) {
                if (t >= left) break;
                const Words<4> pixels = toned(spans[t].aligned(), column);
                UNROLL for (int i = 0; i < CHUNK; i++) sums[i] += weights.of[t] * level(pixels, i, has_alpha);
            }
        }
        UNROLL for (int& sum : sums) sum >>= PRECISION;
        Words<4> chunk;
        UNROLL for (int w = 0; w < 4; w++)
            chunk.words[w] = pack_saturated(sums[4 * w], sums[4 * w + 1], sums[4 * w + 2], sums[4 * w + 3]);
        *reinterpret_cast<uint4*>(results + row * RESULT_PITCH + column) = as_vector(chunk);
    }
}

__forceinline__ void unpremultiply(const Tile& tile) {
    for (int i = threadIdx.x; i < tile.rows * TILE_PIXELS; i += THREADS) {
        u8* pixel = results + i / TILE_PIXELS * RESULT_PITCH + i % TILE_PIXELS * CHANNELS;
        const u32 alpha = pixel[ALPHA];
        if (alpha == 0 || alpha == 255) continue;
        UNROLL for (int c = 0; c < ALPHA; c++) pixel[c] = min(pixel[c] * 255u / alpha, 255u);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) resample(TILE_PARAMETERS) {
    const Tile tile(jobs, owners, tiles_each);
    const Job& job = tile.job;
    load_table(job);
    load_tones(tile);
    if (EQUALIZES) __syncthreads();
    if (job.is_vertical) vertical(tile, tile.corner(), job.source_pitch, job.has_alpha);
    else horizontal(tile, tile.corner(), job.source_pitch, job.has_alpha);
    __syncthreads();
    if (UNPREMULTIPLIES && job.has_alpha) {
        unpremultiply(tile);
        __syncthreads();
    }
    store_tile(tile);
}
