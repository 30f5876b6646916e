// From a file to its Frame and its stream. A thread block takes a file.
#pragma once
#include "cuda/jpeg/decoder/segments.cuh"
#include "cuda/scan.cuh"

// Copies coded bytes to the stream, so that codes can be read at any bit without looking for markers.
// In a round, a warp takes WARP rows of WARP bytes, and each of its lanes keeps the account of one row.
struct Unstuffer {
    const File& file;
    int written = 0, intervals = 0;
    bool is_faulty = false;  // in this thread's rows

    // A bit for each byte.
    struct Row {
        u32 data = 0, restarts = 0, others = 0;
    };

    // One scan's, from `start`. Returns the place of the marker that ends it.
    __forceinline__ int copy_scan(int start) {
        __shared__ int first_other;
        if (threadIdx.x == 0) first_other = file.length;
        __syncthreads();
        const int first_interval = intervals, lane = threadIdx.x % WARP;
        int stop = file.length;
        for (int round = start; round < stop; round += THREADS * WARP) {
            const int first = round + (threadIdx.x - lane) * WARP, mine = first + lane * WARP;
            u8 bytes[WARP];
            Row row = classify(first, start, bytes);
            if (row.others) atomicMin(&first_other, mine + __ffs(row.others) - 1);
            __syncthreads();
            stop = first_other;
            if (stop - mine < WARP) row.data &= below(max(stop - mine, 0)), row.restarts &= below(max(stop - mine, 0));

            int total;
            const int before = sum_before<THREADS>(__popc(row.data) | __popc(row.restarts) << 16, total);
            const int place = written + u16(before);
            for (int interval = intervals + (before >> 16); row.restarts; row.restarts &= row.restarts - 1) {
                const int i = __ffs(row.restarts) - 1;
                is_faulty |= byte(mine + i + 1) != RESTART + (interval - first_interval) % 8;
                file.starts[++interval] = place + __popc(row.data & below(i));
            }
            u8* stream = reinterpret_cast<u8*>(in_global(file.stream));
            UNROLL for (int i = 0; i < WARP; i++) {
                const u32 data = __shfl_sync(WHOLE_WARP, row.data, i);
                const int target = __shfl_sync(WHOLE_WARP, place, i) + __popc(data & below(lane));
                if (data >> lane & 1) stream[target ^ 3] = bytes[i];
            }
            written += u16(total), intervals += total >> 16;
        }
        intervals++;
        if (threadIdx.x == 0) file.starts[intervals] = written;
        return stop;
    }

    // Past its end, a file reads as a marker that ends the scan.
    __forceinline__ u8 byte(int place) const { return place < file.length ? __ldg(file.bytes + place) : ESCAPE; }

    __forceinline__ Row classify(int first, int start, u8 (&bytes)[WARP]) const {
        const int lane = threadIdx.x % WARP, mine = first + lane * WARP;
        const u8 previous = mine > start ? byte(mine - 1) : STUFFING, next = byte(mine + WARP);
        UNROLL for (int i = 0; i < WARP; i++) bytes[i] = byte(first + i * WARP + lane);
        u32 escapes = 0, zeros = 0, numbers = 0;
        UNROLL for (int i = 0; i < WARP; i++) {
            const u32 a = __ballot_sync(WHOLE_WARP, bytes[i] == ESCAPE), b = __ballot_sync(WHOLE_WARP, !bytes[i]);
            const u32 c = __ballot_sync(WHOLE_WARP, (bytes[i] & ~7) == RESTART);
            if (i == lane) escapes = a, zeros = b, numbers = c;
        }
        const u32 markers = escapes & ~(zeros >> 1 | u32(next == STUFFING) << 31);
        const u32 restarts = markers & (numbers >> 1 | u32((next & ~7) == RESTART) << 31);
        return {~(markers | escapes << 1 | (previous == ESCAPE)), restarts, markers & ~restarts};
    }
};

extern "C" __global__ void __launch_bounds__(THREADS) parse(const File* __restrict__ files) {
    __shared__ Segments::Found found;
    __shared__ int scan_start;
    const File file = files[blockIdx.x];
    const bool is_reader = threadIdx.x == 0;
    Segments segments(file);
    Unstuffer unstuffer{file};
    if (is_reader) file.starts[0] = 0;
    while (true) {
        if (is_reader) found = segments.next(), scan_start = segments.at;
        __syncthreads();
        if (found != Segments::A_SCAN) break;
        const int first_interval = unstuffer.intervals;
        segments.at = unstuffer.copy_scan(scan_start);
        if (is_reader) {
            Scan& scan = file.frame->scans[segments.scan_count - 1];
            scan.first_interval = first_interval;
            unstuffer.is_faulty |= unstuffer.intervals - first_interval != scan.intervals();
        }
        __syncthreads();
    }

    bool is_in_doubt = found == Segments::A_DOUBT || unstuffer.is_faulty;
    for (int i = threadIdx.x; i < unstuffer.intervals; i += THREADS)
        is_in_doubt |= file.starts[i] == file.starts[i + 1];
    is_in_doubt = __syncthreads_or(is_in_doubt);
    if (is_reader) file.frame->scan_count = is_in_doubt ? 0 : segments.scan_count;
    if (is_reader && is_in_doubt) file.doubt();
}
