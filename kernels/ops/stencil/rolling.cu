// A small 2D correlation in real arithmetic. A thread rolls down its column, and each row that it meets adds
// to the HEIGHT sums that are under way. Rows pass through shared memory, STEP at a time.
// The job's table is the border's fill. A SEPARABLE kernel has WIDTH weights and then HEIGHT.
#include "cuda/values.cuh"

constexpr int HALO = (WIDTH - 1) * CHANNELS, THREAD_COLUMNS = 1 + ceil_div(HALO, THREADS);
constexpr int WEIGHTS = SEPARABLE ? WIDTH + HEIGHT : WIDTH * HEIGHT;

__shared__ Real lines[2][STEP][THREADS + HALO];

// Brings the rows that a strip's windows cover, first into registers and a step later into `lines`.
struct Loader {
    const Job& job;
    int top, last_row;
    i64 pitch;
    bool is_plane_fill;
    const u8* columns[THREAD_COLUMNS];  // at y = 0
    bool is_needed[THREAD_COLUMNS], is_fill[THREAD_COLUMNS];
    Real fill[THREAD_COLUMNS];
    Source values[STEP][THREAD_COLUMNS];

    Loader(const Strip& strip) : job(strip.job), pitch(strip.job.source_pitch) {
        top = job.start.y + strip.y, last_row = strip.rows + HEIGHT - 2;
        const int z = job.start.z + strip.z, plane = border_index(z, job.bounds.z, job.border);
        UNROLL for (int c = 0; c < THREAD_COLUMNS; c++) {
            const u32 place = threadIdx.x + c * THREADS, channel = (strip.first + place) % CHANNELS;
            const int x = job.start.x + (strip.first + place) / CHANNELS;
            is_needed[c] = place < strip.columns + HALO;
            is_fill[c] = job.border == CONSTANT && !(is_inside(x, job.bounds.x) && plane == z);
            fill[c] = static_cast<const double*>(job.table)[channel];
            const Source* pixel = strip.pixel(plane, 0, border_index(x, job.bounds.x, job.border));
            columns[c] = reinterpret_cast<const u8*>(pixel + channel);
        }
    }

    // Below the last row, the source need not be in memory.
    int y(int row) const { return top + min(row, last_row); }

    __forceinline__ void fetch(int first) {
        const bool is_plain = top + first >= 0 && top + first + STEP <= job.bounds.y && first + STEP - 1 <= last_row;
        UNROLL for (int c = 0; c < THREAD_COLUMNS; c++) {
            if (!is_needed[c]) continue;
            if (is_plain) {
                const u8* value = columns[c] + (top + first) * pitch;
                UNROLL for (int r = 0; r < STEP; r++, value += pitch) values[r][c] = in_source(value);
            } else {
                UNROLL for (int r = 0; r < STEP; r++)
                    values[r][c] = in_source(columns[c] + border_index(y(first + r), job.bounds.y, job.border) * pitch);
            }
        }
    }

    __forceinline__ void share(int first, Real (*to)[THREADS + HALO]) const {
        UNROLL for (int c = 0; c < THREAD_COLUMNS; c++) {
            if (!is_needed[c]) continue;
            UNROLL for (int r = 0; r < STEP; r++) to[r][threadIdx.x + c * THREADS] = real<Real>(values[r][c]);
            if (job.border != CONSTANT) continue;
            ROLLED for (int r = 0; r < STEP; r++)
                if (is_fill[c] || !is_inside(y(first + r), job.bounds.y)) to[r][threadIdx.x + c * THREADS] = fill[c];
        }
    }
};

struct Sums {
    Real weights[WEIGHTS], partial[HEIGHT] = {};

    Real times(int weight, Real value) const { return IS_BOX ? value : weights[weight] * value; }

    Real across(Real sum, int first_weight, const Real* line) const {
        UNROLL for (int x = 0; x < WIDTH; x++) sum += times(first_weight + x, line[x * CHANNELS]);
        return sum;
    }

    // The sum of the window that ends with this line.
    __forceinline__ Real add(const Real* line) {
        const Real thin = SEPARABLE ? across(0, 0, line) : 0;
        UNROLL for (int y = HEIGHT - 1; y >= 0; y--) {
            const Real above = y ? partial[y - 1] : 0;
            partial[y] = SEPARABLE ? above + times(WIDTH + y, thin) : across(above, y * WIDTH, line);
        }
        return partial[HEIGHT - 1];
    }
};

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) rolling(TILE_PARAMETERS) {
    const Strip strip(jobs, owners, tiles_each);
    Loader loader(strip);
    loader.fetch(0);
    Sums sums;
    UNROLL for (int i = 0; i < WEIGHTS; i++) sums.weights[i] = static_cast<const Real*>(strip.job.weights)[i];
    const Real divisor = strip.job.divisors[0];
    Column column = strip.column(threadIdx.x);
    column.target -= (HEIGHT - 1) * column.pitch;  // the first rows finish no window

    ROLLED for (int first = 0, side = 0; first <= loader.last_row; first += STEP, side ^= 1) {
        loader.share(first, lines[side]);
        if (first + STEP <= loader.last_row) loader.fetch(first + STEP);
        __syncthreads();
        if (threadIdx.x >= strip.columns) continue;
        Real finished[STEP];
        UNROLL for (int r = 0; r < STEP; r++) finished[r] = sums.add(&lines[side][r][threadIdx.x]);
        UNROLL for (int r = 0; r < STEP; r++, column.target += column.pitch) {
            const Result result = stored<Result>(DIVIDES ? finished[r] / divisor : finished[r]);
            if (is_inside(first + r - (HEIGHT - 1), strip.rows)) column.store(0, result);
        }
    }
}
