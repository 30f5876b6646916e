// From a file to its Frame and its stream. A thread block takes a file.
#pragma once
#include "cuda/jpeg/decoder/segments.cuh"
#include "cuda/scan.cuh"

constexpr int THREAD_BYTES = 32;

// Copies coded bytes to the stream, so that codes can be read at any bit without looking for markers.
struct Unstuffer {
    const File& file;
    int written = 0, intervals = 0;
    bool is_faulty = false;  // in this thread's bytes

    // One scan's, from `start`. Returns the place of the marker that ends it.
    int copy_scan(int start) {
        __shared__ int stop;
        if (threadIdx.x == 0) stop = file.length;
        __syncthreads();
        const int first_interval = intervals;
        int known_stop = file.length;
        for (int round = start; round < known_stop; round += THREADS * THREAD_BYTES) {
            const int mine = round + threadIdx.x * THREAD_BYTES;
            u32 data = 0, restarts = 0;  // a bit for each byte
            const int found = classify(mine, mine == start, data, restarts);
            if (found < file.length) atomicMin(&stop, found);
            __syncthreads();
            known_stop = stop;
            if (mine >= known_stop) data = restarts = 0;

            int total;
            const int before = sum_before<THREADS>(__popc(data) | __popc(restarts) << 16, total);
            int place = written + u16(before), interval = intervals + (before >> 16);
            for (u32 left = data | restarts; left; left &= left - 1) {
                const int i = __ffs(left) - 1;
                if (data >> i & 1) {
                    reinterpret_cast<u8*>(file.stream)[place++ ^ 3] = __ldg(file.bytes + mine + i);
                } else {
                    is_faulty |= __ldg(file.bytes + mine + i + 1) != RESTART + (interval - first_interval) % 8;
                    file.starts[++interval] = place;
                }
            }
            written += u16(total), intervals += total >> 16;
        }
        intervals++;
        if (threadIdx.x == 0) file.starts[intervals] = written;
        return known_stop;
    }

    // Returns the place of the first marker that is no restart, or else the file's length.
    int classify(int first, bool begins_scan, u32& data, u32& restarts) const {
        if (first >= file.length) return file.length;
        bool is_escaped = !begins_scan && __ldg(file.bytes + first - 1) == ESCAPE;
        for (int i = 0; i < THREAD_BYTES && first + i + 1 < file.length; i++) {
            const u8 byte = __ldg(file.bytes + first + i);
            const u8 next = byte == ESCAPE ? __ldg(file.bytes + first + i + 1) : STUFFING;
            if ((next & ~7) == RESTART) restarts |= 1u << i;
            else if (next != STUFFING) return first + i;
            else if (!is_escaped) data |= 1u << i;
            is_escaped = byte == ESCAPE;
        }
        return file.length;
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
