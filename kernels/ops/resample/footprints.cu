// resampling.py, operation for operation. In a ragged batch nearly every axis has weights of its own, and
// Python would spend longer on them than the GPU does on the pixels.
#include "ops/resample/footprint.cuh"

enum Method { NEAREST, BOX, BILINEAR, BICUBIC, LANCZOS };
constexpr double PI = 3.141592653589793;

// Outputs `start` up to `start + outputs` of an axis resized from `length` to `target`.
struct Axis {
    int4* table;
    int length, target, start, outputs;
};

double sinc(double t) {
    if (t == 0) return 1;
    const double turns = rint(t), angle = (t - turns) * PI;
    double series = 1;
    for (int n = 22; n > 0; n -= 2) series = 1 - series * (angle * angle) / (n * (n + 1));
    return (int(turns) & 1 ? -angle : angle) * series / (t * PI);
}

double shape(double t) {
    const double a = fabs(t);
    if (METHOD == BOX) return t > -0.5 && t <= 0.5;
    if (METHOD == BILINEAR) return a < 1 ? 1 - a : 0;
    if (METHOD == BICUBIC)
        return a < 1 ? (1.5 * a - 2.5) * a * a + 1 : a < 2 ? (((a - 5) * a + 8) * a - 4) * -0.5 : 0;
    return t >= -3 && t < 3 ? sinc(t) * sinc(t / 3) : 0;
}

Weight as_weight(double share) {
    constexpr bool IS_FIXED_POINT = Weight(0.5) == 0;
    const double scaled = share * (1 << PRECISION);
    return Weight(IS_FIXED_POINT ? scaled + copysign(0.5, scaled) : share);
}

void pick(const Axis& axis, int output, int source) {
    Weights weights = {};
    weights.of[0] = as_weight(1);
    axis.table[output] = {source, 1, source, 0};
    axis.table[axis.outputs + output] = weights.entry;
}

void weigh(const Axis& axis, int output, double step) {
    const double centre = (axis.start + output + 0.5) * step;
    const double stretch = fmax(step, 1.0), reach = RADIUS * stretch;
    const int first = max(int(centre - reach + 0.5), 0);
    const int count = min(int(centre + reach + 0.5), axis.length) - first;
    const auto weight = [&](int tap) {
        return tap < count ? shape((first + tap - centre + 0.5) * (1 / stretch)) : 0;
    };
    double total = 0;
    for (int tap = 0; tap < count; tap++) total += weight(tap);
    int4* entry = axis.table + output;
    *entry = {first, count, min(max(int(centre), first), first + count - 1), 0};
    for (int tap = 0; tap < count; tap += GROUP) {
        Weights weights;
        UNROLL for (int t = 0; t < GROUP; t++) weights.of[t] = as_weight(weight(tap + t) / (total == 0 ? 1 : total));
        *(entry += axis.outputs) = weights.entry;
    }
}

// One thread block for each axis.
extern "C" __global__ void footprints(const Axis* axes) {
    const Axis axis = axes[blockIdx.x];
    const double step = double(axis.length) / axis.target;
    double position = step / 2;
    for (int output = threadIdx.x, added = 0; output < axis.outputs; output += blockDim.x) {
        if (axis.length == axis.target) {
            pick(axis, output, axis.start + output);
        } else if (METHOD == NEAREST) {
            for (; added < axis.start + output; added++) position += step;
            pick(axis, output, min(int(position), axis.length - 1));
        } else {
            weigh(axis, output, step);
        }
    }
}
