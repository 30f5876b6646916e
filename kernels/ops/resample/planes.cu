// Both passes of a resize in real arithmetic. A strip's rows are mixed into shared memory, up to SPAN values
// wide, and its columns from there. The job's table has the footprints down, and its weights those across.
#include "cuda/values.cuh"
using Weight = Real;
#include "ops/resample/footprint.cuh"

constexpr int THREAD_COLUMNS = ceil_div(SPAN, THREADS);

__shared__ Real mixed[ROWS][SPAN];

__forceinline__ void mix_rows(const Strip& strip, int left, int values) {
    const Job& job = strip.job;
    const i64 pitch = job.source_pitch;
    const Source* corner = strip.pixel(job.start.z + strip.z, job.start.y, job.start.x + left) + threadIdx.x;
    ROLLED for (int row = 0; row < strip.rows; row++) {
        Footprint footprint(job.table, job.size.y, strip.y + row);
        const u8* line = reinterpret_cast<const u8*>(corner) + footprint.first * pitch;
        Real sums[THREAD_COLUMNS] = {};
        ROLLED for (int rest = footprint.count; rest > 0; rest -= GROUP) {
            const Weights weights = footprint.next();
            Source found[GROUP][THREAD_COLUMNS];
            UNROLL for (int t = 0; t < GROUP; t++, line += pitch)
                UNROLL for (int c = 0; c < THREAD_COLUMNS; c++)
                    if (t < rest && threadIdx.x + c * THREADS < values)
                        found[t][c] = in_source(line + c * THREADS * sizeof(Source));
            UNROLL for (int t = 0; t < GROUP; t++)
                UNROLL for (int c = 0; c < THREAD_COLUMNS; c++)
                    if (t < rest) sums[c] += weights.of[t] * real<Real>(found[t][c]);
        }
        UNROLL for (int c = 0; c < THREAD_COLUMNS; c++)
            if (threadIdx.x + c * THREADS < values) mixed[row][threadIdx.x + c * THREADS] = sums[c];
    }
}

__forceinline__ void mix_columns(const Strip& strip, int left) {
    ROLLED for (int place = threadIdx.x; place < strip.columns; place += THREADS) {
        const Column column = strip.column(place);
        Footprint footprint(strip.job.weights, strip.job.size.x, column.x);
        int at = (footprint.first - left) * CHANNELS + column.channel;
        Real sums[ROWS] = {};
        ROLLED for (int rest = footprint.count; rest > 0; rest -= GROUP) {
            const Weights weights = footprint.next();
            UNROLL for (int t = 0; t < GROUP; t++, at += CHANNELS)
                UNROLL for (int row = 0; row < ROWS; row++)
                    if (t < rest) sums[row] += weights.of[t] * mixed[row][at];
        }
        UNROLL for (int row = 0; row < ROWS; row++)
            if (row < strip.rows) column.store(row, stored<Result>(sums[row]));
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) planes(TILE_PARAMETERS) {
    const Strip strip(jobs, owners, tiles_each);
    const Footprint leftmost(strip.job.weights, strip.job.size.x, strip.first / CHANNELS);
    const Footprint rightmost(strip.job.weights, strip.job.size.x, (strip.first + strip.columns - 1) / CHANNELS);
    mix_rows(strip, leftmost.first, (rightmost.first + rightmost.count - leftmost.first) * CHANNELS);
    __syncthreads();
    mix_columns(strip, leftmost.first);
}
