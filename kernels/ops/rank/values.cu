// Medians and extremes of any type, in each job's own window, without what is unseen. The job's table has its `Terms`.
// For a median by a sorting network, WINDOW_* is the largest window; else it is 0.
#include "cuda/keys.cuh"
#include "cuda/pixel_format.cuh"
#include "cuda/values.cuh"
#include "ops/rank/network.cuh"

enum Pick { MEDIAN, HIGHEST, LOWEST };

constexpr int NETWORK_TAPS = WINDOW_DEPTH * WINDOW_HEIGHT * WINDOW_WIDTH, FILL = -1;

struct Terms {
    FORMAT format;
    Triple extent;
    Source fill[CHANNELS];
};

struct Key {
    u32 bits;

    Key lower(Key other) const { return {min(bits, other.bits)}; }
    Key higher(Key other) const { return {max(bits, other.bits)}; }
};

// Those of one column of a strip. Positions count from the first one's corner.
struct Windows {
    const Strip& strip;
    const Source* fill;
    FORMAT format;
    Triple extent, bounds, corner;
    Border border;
    int channel;

    Windows(const Strip& strip, const Terms& terms, const Column& column)
        : strip(strip), fill(terms.fill), format(terms.format), extent(terms.extent), bounds(strip.job.bounds),
          corner(strip.job.start), border(strip.job.border), channel(column.channel) {
        corner.z += strip.z, corner.y += strip.y, corner.x += column.x;
    }

    int shown(int position, int length) const {
        if (is_inside(position, length)) return position;
        return border == CONSTANT ? FILL : index_outside(position, length, border);
    }

    // Null for a row of fill.
    const Source* line(int z, int y) const {
        const int plane = shown(corner.z + z, bounds.z), row = shown(corner.y + y, bounds.y);
        return plane == FILL || row == FILL ? nullptr : strip.pixel(plane, row, 0);
    }

    int column(int x) const { return shown(corner.x + x, bounds.x); }
    const Source* pixel(const Source* line, int column) const {
        return in_global(line && column != FILL ? line + i64(column) * CHANNELS : fill);
    }

    // Calls `look(key)` for what is seen in one row of a window.
    template <class Look> __forceinline__ void across(int z, int y, Look look) const {
        const auto at = [&](const Source* pixel) {
            if (!format.is_unseen(pixel, channel)) look(key_of(pixel[channel]));
        };
        const Source* values = line(z, y);
        if (values && corner.x >= 0 && corner.x + extent.x <= bounds.x) {
            const Source* first = in_global(values + i64(corner.x) * CHANNELS);
            for (int x = 0; x < extent.x; x++) at(first + x * CHANNELS);
        } else {
            ROLLED for (int x = 0; x < extent.x; x++) at(pixel(values, column(x)));
        }
    }

    template <class Look> __forceinline__ void all_over(int row, Look look) const {
        ROLLED for (int z = 0; z < extent.z; z++)
            ROLLED for (int y = 0; y < extent.y; y++) across(z, row + y, look);
    }

    Source result(int row, u32 key) const {
        const int y = corner.y + extent.y / 2 + row;
        const Source* own = strip.pixel(corner.z + extent.z / 2, y, corner.x + extent.x / 2);
        return channel >= FORMAT::COLOURS || format.is_unseen(own, channel) ? own[channel] : from_key<Source>(key);
    }
};

// Taps that take no part become the highest key and the lowest in turn, which leaves the middle where it was.
template <int TAPS> __forceinline__ u32 median_by_network(const Windows& windows, int row) {
    const Triple extent = windows.extent;
    int columns[WINDOW_WIDTH + 1];
    UNROLL for (int x = 0; x < WINDOW_WIDTH; x++) columns[x] = windows.column(min(x, extent.x - 1));
    Run<Key, TAPS> keys;
    u32 stand_in = TAPS % 2 ? ~0u : 0;
    UNROLL for (int z = 0; z < WINDOW_DEPTH; z++) {
        UNROLL for (int y = 0; y < WINDOW_HEIGHT; y++) {
            const Source* line = windows.line(min(z, extent.z - 1), row + min(y, extent.y - 1));
            UNROLL for (int x = 0; x < WINDOW_WIDTH; x++) {
                const Source* pixel = windows.pixel(line, columns[x]);
                const bool is_seen = !windows.format.is_unseen(pixel, windows.channel);
                const bool counts = is_seen && z < extent.z && y < extent.y && x < extent.x;
                const u32 key = key_of(pixel[windows.channel]);
                keys.at[(z * WINDOW_HEIGHT + y) * WINDOW_WIDTH + x] = {counts ? key : stand_in};
                stand_in = counts ? stand_in : ~stand_in;
            }
        }
    }
    return sorted(keys).at[TAPS / 2].bits;
}

// The highest key with no more than half of the window below it.
__forceinline__ u32 median_bit_by_bit(const Windows& windows, int row) {
    u32 found = 0;
    ROLLED for (u32 bit = SIGN<Source>; bit; bit /= 2) {
        int lead = 0;
        windows.all_over(row, [&](u32 key) { lead += key < (found | bit) ? 1 : -1; });
        if (lead <= 0) found |= bit;
    }
    return found;
}

// Each row's extreme is found once, for all the strip's windows that hold it.
__forceinline__ void store_extremes(const Windows& windows, const Column& column) {
    constexpr u32 INVERSION = PICK == LOWEST ? ~0u : 0;
    const int rows = windows.strip.rows;
    u32 highest[ROWS] = {};
    ROLLED for (int z = 0; z < windows.extent.z; z++) {
        ROLLED for (int y = 0; y < rows + windows.extent.y - 1; y++) {
            u32 in_row = 0;
            windows.across(z, y, [&](u32 key) { in_row = max(in_row, key ^ INVERSION); });
            UNROLL for (int row = 0; row < ROWS; row++)
                if (is_inside(y - row, windows.extent.y)) highest[row] = max(highest[row], in_row);
        }
    }
    UNROLL for (int row = 0; row < ROWS; row++)
        if (row < rows) column.store(row, windows.result(row, highest[row] ^ INVERSION));
}

extern "C" __global__ void __launch_bounds__(THREADS) values(TILE_PARAMETERS) {
    const Strip strip(jobs, owners, tiles_each);
    if (threadIdx.x >= strip.columns) return;
    const Column column = strip.column(threadIdx.x);
    const Windows windows(strip, *in_global(static_cast<const Terms*>(strip.job.table)), column);
    if (PICK != MEDIAN) return store_extremes(windows, column);
    ROLLED for (int row = 0; row < strip.rows; row++) {
        const u32 key = NETWORK_TAPS ? median_by_network<NETWORK_TAPS>(windows, row) : median_bit_by_bit(windows, row);
        column.store(row, windows.result(row, key));
    }
}
