// Whether a file's scan holds exactly the blocks that its header promises. NVIDIA's decoders do not ask:
// blocks that are missing come out as the pixels of an earlier file.
//
// A thread block takes a file, and each thread a stretch of its scan. Huffman codes soon fall into step
// wherever they are entered, so a thread starts from a guess, and again whenever its neighbour knows better.
#include "cuda/jpeg/header.cuh"
#include "cuda/scan.cuh"

constexpr int COEFFICIENTS = 64, SIXTEEN_ZEROS = 0xF0;
constexpr int SHORTEST_STRETCH = 512, MOST_ROUNDS = 64;

__shared__ Header header;

// A decoder that only counts.
struct Walk {
    u64 bits;  // from the left: those that make no whole coefficient yet
    int bit_count, coefficient, block;
    int blocks = 0, restarts = 0;
    bool is_faulty = false, has_ended = false;

    Walk(u64 state) {
        bits = state >> 32 << 32;
        bit_count = u8(state >> 16), coefficient = u8(state >> 8), block = u8(state);
    }

    u64 state() const { return bits | bit_count << 16 | coefficient << 8 | block; }

    __forceinline__ void take(u8 byte) {
        bits |= u64(byte) << (56 - bit_count), bit_count += 8;
        while (true) {
            const int kind = coefficient > 0;
            const Code code = header.tables[kind][header.choices[block][kind]].first_of(bits >> 48);
            const int zeros = code.symbol >> 4, value_bits = code.symbol & 15;
            const int used = code.length + value_bits;
            if (used > bit_count) return;
            bits <<= used, bit_count -= used;
            const bool goes_on = value_bits || code.symbol == SIXTEEN_ZEROS;
            coefficient = !coefficient ? 1 : goes_on ? coefficient + zeros + 1 : COEFFICIENTS;
            is_faulty |= !code.exists || coefficient > COEFFICIENTS;
            if (coefficient < COEFFICIENTS) continue;
            coefficient = 0, blocks++, block = block + 1 < header.unit_blocks ? block + 1 : 0;
        }
    }

    // Only the padding of a byte may lie between a unit and a marker.
    __forceinline__ void meet(u8 marker) {
        has_ended = (marker & ~7) != RESTART;
        is_faulty |= bit_count >= 8 || coefficient || block || (has_ended && marker != END);
        restarts += !has_ended;
        bits = bit_count = coefficient = block = 0;
    }

    __forceinline__ void cover(const u8* file, int start, int stop) {
        for (int at = start; at < stop && !has_ended; at++) {
            const bool is_escaped = __ldg(file + at - 1) == ESCAPE;
            const u8 byte = __ldg(file + at);
            if (byte == ESCAPE) continue;
            if (is_escaped && byte != STUFFING) meet(byte);
            else take(is_escaped ? ESCAPE : byte);
        }
    }
};

extern "C" __global__ void __launch_bounds__(THREADS)
audit(const u8* const* files, const i64* lengths, bool* is_whole) {
    __shared__ u64 final_states[THREADS];
    __shared__ int last_thread;  // the one that meets the scan's end
    const u8* file = files[blockIdx.x];
    const int length = lengths[blockIdx.x], thread = threadIdx.x;
    if (thread == 0) header.read(file), last_thread = THREADS;
    __syncthreads();

    const int stretch = max(ceil_div(length - header.scan_start, THREADS), SHORTEST_STRETCH);
    const int start = header.scan_start + thread * stretch;
    u64 guess = 0;
    Walk walk(guess);
    bool is_unsettled = true;
    for (int round = 0; round < MOST_ROUNDS && __syncthreads_or(is_unsettled); round++) {
        if (is_unsettled) {
            walk = Walk(guess);
            walk.cover(file, start, min(start + stretch, length));
            final_states[thread] = walk.state();
            if (walk.has_ended) atomicMin(&last_thread, thread);
        }
        __syncthreads();
        const u64 better = thread > 0 && thread <= last_thread ? final_states[thread - 1] : guess;
        is_unsettled = better != guess, guess = better;
    }

    if (thread > last_thread) walk = Walk(0);
    int blocks, restarts;
    sum_before<THREADS>(walk.blocks, blocks), sum_before<THREADS>(walk.restarts, restarts);
    const bool is_in_doubt = __syncthreads_or(walk.is_faulty || is_unsettled) || last_thread == THREADS;
    if (thread == 0)
        is_whole[blockIdx.x] =
            !is_in_doubt && blocks == header.units * header.unit_blocks && restarts == header.restarts();
}
