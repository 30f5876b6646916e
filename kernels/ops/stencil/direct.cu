// A correlation of any size, tap by tap, on a source that has its border already.
// `Input` is what the source holds, and `Sum` is int or float. Floats are added in the weights' order.
#include "ops/stencil/divide.cuh"
#include "cuda/store.cuh"

constexpr int THREAD_ROWS = 4;

__forceinline__ Value finished(int sum, int divisor) {
    const int quotient = Divider<DIVISION>(divisor)(sum);
    return sizeof(Value) == 1 ? min(max(quotient, 0), 255) : quotient;
}

__forceinline__ Value finished(float sum, int) {
    return sizeof(Value) == 1 ? min(max(__float2int_rn(sum), 0), 255) : __float_as_int(sum);
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) direct(TILE_PARAMETERS) {
    const Tile tile(jobs, owners, tiles_each);
    const Job& job = tile.job;
    load_table(job);
    const Triple bounds = job.bounds, size = job.size;
    const Triple window = {bounds.z - size.z + 1, bounds.y - size.y + 1, bounds.x - size.x + 1};
    const u8* corner = tile.corner(CHANNELS * sizeof(Input));
    for (int item = threadIdx.x; item < ROWS / THREAD_ROWS * TILE_VALUES; item += THREADS) {
        const int top = item / TILE_VALUES * THREAD_ROWS, column = item % TILE_VALUES;
        if (top >= tile.rows || column >= tile.values()) continue;
        Sum sums[THREAD_ROWS] = {};
        const Sum* weights = static_cast<const Sum*>(job.weights);
        for (int z = 0; z < window.z; z++) {
            for (int y = 0; y < window.y; y++, weights += window.x) {
                const Input* rows[THREAD_ROWS];
                UNROLL for (int r = 0; r < THREAD_ROWS; r++) {
                    const u8* row = corner + (y + min(top + r, tile.rows - 1)) * job.source_pitch;
                    rows[r] = reinterpret_cast<const Input*>(row + z * job.source_plane) + column;
                }
                _Pragma("unroll 4") for (int x = 0; x < window.x; x++)
                    UNROLL for (int r = 0; r < THREAD_ROWS; r++)
                        sums[r] += __ldg(weights + x) * __ldg(rows[r] + x * CHANNELS);
            }
        }
        UNROLL for (int r = 0; r < THREAD_ROWS; r++)
            results[(top + r) * RESULT_PITCH + column] = finished(sums[r], job.divisors[0]);
    }
    __syncthreads();
    store_tile(tile);
}
