// A file's marker segments, read by one thread. It accepts less than libjpeg does, and never more.
#pragma once
#include "cuda/jpeg/decoder/file.cuh"

enum Marker : u8 {
    STUFFING = 0x00,
    BASELINE = 0xC0,
    EXTENDED = 0xC1,
    PROGRESSIVE = 0xC2,
    HUFFMAN_TABLES = 0xC4,
    RESTART = 0xD0,  // and the next seven
    START = 0xD8,
    END = 0xD9,
    SCAN = 0xDA,
    DIVISORS = 0xDB,
    RESTART_INTERVAL = 0xDD,
    APPLICATION = 0xE0,  // and the next fifteen
    ADOBE = 0xEE,
    COMMENT = 0xFE,
    ESCAPE = 0xFF,
};

constexpr int LONGEST_SIDE = 65500, TABLE_SLOTS = 4, LONGEST_CODE = 16;
constexpr int MOST_ITEMS = 4096;  // segments and tables, which bounds the time

class Segments {
public:
    enum Found { A_SCAN, THE_END, A_DOUBT };

    int at = 2;  // after A_SCAN, where its coded bytes begin; the caller moves it past them
    int scan_count = 0;

    Segments(const File& file) : file(file) {
        for (auto& component : lowest_bits)
            for (i8& bit : component) bit = UNCODED;
    }

    Found next() {
        if (file.length < 2 || word(0) != (ESCAPE << 8 | START)) return A_DOUBT;
        while (++items < MOST_ITEMS && at + 2 <= file.length && byte(at) == ESCAPE) {
            const int marker = byte(at + 1), body = at + 4;
            if (marker == END) return is_complete() ? THE_END : A_DOUBT;
            if (body > file.length) break;
            at += 2 + word(at + 2);
            if (at < body || at > file.length || !read(marker, body, at - body)) break;
            if (marker == SCAN) return A_SCAN;
        }
        return A_DOUBT;
    }

private:
    static constexpr int UNCODED = -1;

    const File& file;
    int items = 0, restart_interval = 0;
    // Places in the file, or 0.
    int component_list = 0, divisors[TABLE_SLOTS] = {}, tables[2][TABLE_SLOTS] = {};
    i8 lowest_bits[COMPONENTS][COEFFICIENTS];

    int byte(int place) const { return __ldg(file.bytes + place); }
    int word(int place) const { return byte(place) << 8 | byte(place + 1); }
    int name_of(int component) const { return byte(component_list + 3 * component); }

    bool read(int marker, int body, int size) {
        switch (marker) {
        case BASELINE:
        case EXTENDED:
        case PROGRESSIVE: return (marker == PROGRESSIVE) == file.is_progressive && read_frame(body, size);
        case DIVISORS: return !scan_count && read_divisors(body, body + size);
        case HUFFMAN_TABLES: return read_tables(body, body + size);
        case SCAN: return read_scan(body, size);
        case RESTART_INTERVAL:
            restart_interval = size == 2 ? word(body) : 0;
            return size == 2;
        case ADOBE: return size < 12 || file.components() == 1 || byte(body + 11) == 1;  // YCbCr
        default: return marker == COMMENT || (marker & 0xF0) == APPLICATION;
        }
    }

    // Memory was laid out by what the host read, so the file must say the same.
    bool read_frame(int body, int size) {
        const int count = file.components();
        if (component_list || size != 6 + 3 * count || byte(body) != 8 || byte(body + 5) != count) return false;
        if (word(body + 1) != file.height || word(body + 3) != file.width) return false;
        if (max(file.height, file.width) > LONGEST_SIDE) return false;
        component_list = body + 6;
        const auto factors = [&](int component) { return byte(component_list + 3 * component + 1); };
        if (count == 1) return (factors(0) - 0x11 & ~0x33) == 0;  // any valid ones, as they have no effect
        const int y = name_of(0), cb = name_of(1), cr = name_of(2);
        if (y == cb || cb == cr || cr == y || (y == 'R' && cb == 'G' && cr == 'B')) return false;
        return (factors(0) << 16 | factors(1) << 8 | factors(2)) == file.sampling;
    }

    bool read_divisors(int place, int stop) {
        while (place < stop && (byte(place) & ~0x13) == 0 && ++items < MOST_ITEMS) {
            divisors[byte(place) & 15] = place;
            place += 1 + (COEFFICIENTS << (byte(place) >> 4));
        }
        return place == stop;
    }

    bool read_tables(int place, int stop) {
        while (place + LONGEST_CODE < stop && (byte(place) & ~0x13) == 0 && ++items < MOST_ITEMS) {
            const int kind = byte(place) >> 4, symbols = place + 1 + LONGEST_CODE;
            int count = 0, room = 1 << LONGEST_CODE;
            for (int length = 1; length <= LONGEST_CODE; length++) {
                count += byte(place + length);
                room -= byte(place + length) << (LONGEST_CODE - length);
            }
            // No code may be all ones, which are padding.
            if (room <= 0 || count > 256 || symbols + count > stop) return false;
            for (int i = 0; kind == DC && i < count; i++)
                if (byte(symbols + i) > 15) return false;
            tables[kind][byte(place) & 15] = place + 1;
            place = symbols + count;
        }
        return place == stop;
    }

    bool read_scan(int body, int size) {
        if (!component_list || scan_count == MOST_SCANS || size < 6 || size != 4 + 2 * byte(body)) return false;
        if (!scan_count && !copy_divisors()) return false;
        const int count = byte(body), band = body + size - 3;
        Scan scan = {};
        int previous_shift = 0;
        if (file.is_progressive) {
            scan.first = byte(band), scan.last = byte(band + 1);
            previous_shift = byte(band + 2) >> 4, scan.shift = byte(band + 2) & 15;
            scan.is_refinement = previous_shift > 0;
            if (scan.shift > 13 || (scan.is_refinement && previous_shift != scan.shift + 1)) return false;
            if (scan.first ? count > 1 || scan.first > scan.last || scan.last >= COEFFICIENTS : scan.last) return false;
        } else {  // whatever the file says, as some cameras write zeros
            scan.last = COEFFICIENTS - 1;
            if (count != file.components()) return false;
        }
        for (int listed = body + 1, component = 0; listed < band; listed += 2, component++) {
            while (component < file.components() && name_of(component) != byte(listed)) component++;
            if (component == file.components() || !add(scan, component, byte(listed + 1))) return false;
        }
        count_units(scan);
        file.frame->scans[scan_count++] = scan;
        return true;
    }

    // The scan must take up each coefficient where the last one left it.
    bool add(Scan& scan, int component, int slots) {
        i8* lowest = lowest_bits[component];
        if (slots & ~0x33 || (scan.first && lowest[0] == UNCODED)) return false;
        for (int k = scan.first; k <= scan.last; k++) {
            if (lowest[k] != (scan.is_refinement ? scan.shift + 1 : UNCODED)) return false;
            lowest[k] = scan.shift;
        }
        scan.components |= 1 << component;
        const int dc = scan.tables[DC][component] = tables[DC][slots >> 4];
        const int ac = scan.tables[AC][component] = tables[AC][slots & 15];
        return (dc || scan.first || scan.is_refinement) && (ac || !scan.last);
    }

    void count_units(Scan& scan) const {
        scan.units_across = file.units_across(), scan.units = file.units();
        if (!scan.is_interleaved()) {
            const int component = __ffs(scan.components) - 1;
            scan.units_across = ceil_div(file.width * file.across(component), 8 * file.across(0));
            scan.units = scan.units_across * ceil_div(file.height * file.down(component), 8 * file.down(0));
        }
        scan.interval_units = restart_interval ? restart_interval : scan.units;
    }

    bool copy_divisors() const {
        for (int component = 0; component < file.components(); component++) {
            const int slot = byte(component_list + 3 * component + 2);
            if (slot >= TABLE_SLOTS || !divisors[slot]) return false;
            const int first = divisors[slot] + 1, is_wide = byte(divisors[slot]) >> 4;
            for (int k = 0; k < COEFFICIENTS; k++)
                file.frame->divisors[component][k] = is_wide ? word(first + 2 * k) : byte(first + k);
        }
        return true;
    }

    // libjpeg smooths the blocks of a picture whose last bits are missing.
    bool is_complete() const {
        for (int component = 0; component < file.components(); component++)
            for (const i8 bit : lowest_bits[component])
                if (bit) return false;
        return true;
    }
};
