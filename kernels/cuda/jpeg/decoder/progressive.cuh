// The coefficients of a progressive file. A refinement's codes mean nothing without the blocks that they refine,
// so scans are read from their start: one warp takes a file's DC scans in turn, and one each component's others.
// All lanes follow the same codes, and share the work on a block.
#pragma once
#include "cuda/jpeg/decoder/codes.cuh"

class ScanReader {
public:
    ScanReader(const File& file, const Scan& scan)
        : file(file), scan(scan), component(__ffs(scan.components) - 1), lane(threadIdx.x % WARP) {}

    // False if the scan is faulty.
    __forceinline__ bool read() {
        if (!scan.first) return each_unit([&] { read_unit_dc(); });
        if (!scan.is_refinement) return each_unit([&] { read_band(); });
        fetch(block_at(component, 0, 0));
        return each_unit([&] { refine_band(); });
    }

private:
    const File file;
    const Scan scan;
    const int component, lane, units_across = file.units_across();
    int position, row = 0, column = 0;
    int empty_bands, dc[COMPONENTS];  // both begin afresh in each interval
    bool is_faulty = false;
    short* fetched;
    int fetched_values[2];

    template <class Read>
    __forceinline__ bool each_unit(Read read_unit) {
        const int* starts = file.starts + scan.first_interval;
        for (int left = scan.units; left > 0; left -= scan.interval_units, starts++) {
            const int end = 8 * starts[1];
            position = 8 * starts[0], empty_bands = dc[0] = dc[1] = dc[2] = 0;
            for (int units = min(left, scan.interval_units); units > 0; units--) {
                read_unit();
                if (is_faulty || position > end) return false;
                if (++column == scan.units_across) column = 0, row++;
            }
            if (end - position >= 8 || empty_bands) return false;
        }
        return true;
    }

    // Factors are 1, 2 or 4, so half of one is its logarithm.
    __forceinline__ short* block_at(int c, int y, int x) const {
        const int across = file.across(c), down = file.down(c);
        const int unit = (y >> down / 2) * units_across + (x >> across / 2);
        const int place = file.blocks_before(c) + (y & (down - 1)) * across + (x & (across - 1));
        return file.block(unit * file.unit_blocks() + place);
    }

    __forceinline__ Code next_code(Kind kind, int c) {
        const Code code = tables[kind][c].decode(window_at(file.stream, position));
        is_faulty |= !code.exists();
        return code;
    }

    __forceinline__ bool bit_at(int place) const { return __ldg(file.stream + (place >> 5)) >> (~place & 31) & 1; }

    __forceinline__ void read_unit_dc() {
        UNROLL for (int c = 0; c < COMPONENTS; c++) {
            if (!scan.has(c)) continue;
            const int across = scan.is_interleaved() ? file.across(c) : 1;
            const int down = scan.is_interleaved() ? file.down(c) : 1;
            for (int y = 0; y < down; y++)
                for (int x = 0; x < across; x++) read_dc(c, block_at(c, row * down + y, column * across + x));
        }
    }

    __forceinline__ void read_dc(int c, short* block) {
        if (scan.is_refinement) {
            if (bit_at(position++) && lane == 0) block[0] |= 1 << scan.shift;
            return;
        }
        const Code code = next_code(DC, c);
        position += code.length + code.size(), dc[c] += code.value();
        is_faulty |= dc[c] != short(dc[c]);
        if (lane == 0) block[0] = u32(dc[c]) << scan.shift;
    }

    // This band has no more new coefficients, and nor have so many after it. Returns the bits that say so.
    __forceinline__ int end_bands(const Code& code) {
        empty_bands = (1 << code.zeros()) + code.bits(code.zeros());
        return code.length + code.zeros();
    }

    __forceinline__ void read_band() {
        short* block = block_at(component, row, column);
        for (int k = scan.first; k <= scan.last && !empty_bands; k++) {
            const Code code = next_code(AC, component);
            if (code.ends_band()) {
                position += end_bands(code);
                break;
            }
            position += code.length + code.size(), k += code.zeros();
            is_faulty |= k > scan.last;
            if (lane == 0 && k <= scan.last) block[k] = u32(code.value()) << scan.shift;
        }
        empty_bands -= empty_bands > 0;
    }

    __forceinline__ bool is_in_band(int k) const { return scan.first <= k && k <= scan.last; }

    // A lane holds two coefficients of a block, which are loaded while the block before it is refined.
    __forceinline__ void fetch(short* block) {
        fetched = block;
        UNROLL for (int half = 0; half < 2; half++)
            fetched_values[half] = is_in_band(lane + half * WARP) ? block[lane + half * WARP] : 0;
    }

    // A code skips so many zeros, and may put a 1 or -1 in place of the next. After it comes a bit for each
    // coefficient on the way that was not zero. Lanes only note where theirs are, and read them in the end.
    __forceinline__ void refine_band() {
        __shared__ u8 zero_places[COMPONENTS][COEFFICIENTS];
        short* block = fetched;
        const int values[2] = {fetched_values[0], fetched_values[1]};
        const bool ends_row = column + 1 == scan.units_across;
        if (row * scan.units_across + column + 1 < scan.units)
            fetch(block_at(component, row + ends_row, ends_row ? 0 : column + 1));

        int old_count = 0, old_before[2];
        __syncwarp();
        UNROLL for (int half = 0; half < 2; half++) {
            const int mine = lane + half * WARP;
            const u32 old = __ballot_sync(WHOLE_WARP, values[half]);
            old_before[half] = old_count + __popc(old & below(lane)), old_count += __popc(old);
            if (is_in_band(mine) && !values[half]) zero_places[component][mine - scan.first - old_before[half]] = mine;
        }
        __syncwarp();

        const int zero_count = scan.last + 1 - scan.first - old_count;
        int codes_end = position;  // as if there were no bits for old coefficients
        int own_codes_end[2] = {position, position}, signs[2] = {};
        for (int k = scan.first, zeros = 0; k <= scan.last && !empty_bands; k++, zeros++) {
            const Code code = next_code(AC, component);
            codes_end += code.ends_band() ? end_bands(code) : code.length + code.size();
            UNROLL for (int half = 0; half < 2; half++)
                if (lane + half * WARP >= k) own_codes_end[half] = codes_end;
            if (empty_bands) break;
            zeros += code.zeros();
            is_faulty |= code.size() > 1 || zeros >= zero_count;
            if (is_faulty) return;
            k = zero_places[component][zeros];
            position = codes_end + k - scan.first - zeros;
            UNROLL for (int half = 0; half < 2; half++)
                if (lane + half * WARP == k) signs[half] = code.value();
        }
        position = codes_end + old_count;
        empty_bands -= empty_bands > 0;

        UNROLL for (int half = 0; half < 2; half++) {
            const int value = values[half], step = 1 << scan.shift;
            if (value && !(value & step) && bit_at(own_codes_end[half] + old_before[half]))
                signs[half] = value < 0 ? -1 : 1;
            if (signs[half]) block[lane + half * WARP] = value + signs[half] * step;
        }
    }
};

extern "C" __global__ void __launch_bounds__(PROGRESSIVE_THREADS)
decode_progressive(const File* __restrict__ files) {
    static_assert(PROGRESSIVE_THREADS == (COMPONENTS + 1) * WARP);
    const File file = files[blockIdx.x];
    const int warp = threadIdx.x / WARP, count = file.is_progressive ? file.frame->scan_count : 0;
    for (int i = 0; i < count; i++) {
        const Scan& scan = file.frame->scans[i];
        const Kind kind = scan.first ? AC : DC;
        if (kind == AC ? !scan.has(warp) : warp != COMPONENTS) continue;
        ROLLED for (int c = 0; c < COMPONENTS; c++)
            if (scan.tables[kind][c]) tables[kind][c].read(file.bytes + scan.tables[kind][c]);
        if (!ScanReader(file, scan).read()) return file.doubt();
    }
}
