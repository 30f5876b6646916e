// Logarithms and powers with the bits of series.py.
#pragma once
#include "cuda/types.cuh"

// The highest power comes first.
template <class... Rest> __forceinline__ float polynomial(float x, float total, Rest... coefficients) {
    ((total = total * x + coefficients), ...);
    return total;
}

__forceinline__ float binary_logarithm(float x) {
    constexpr int ROOT_OF_HALF = 0x3f3504f3;
    const int bits = __float_as_int(x), exponent = (bits - ROOT_OF_HALF) >> 23;
    const float rest = __int_as_float(bits - (exponent << 23)) - 1;
    const float slope = polynomial(
        rest, -0.14275974f, 0.23265257f, -0.24927182f, 0.28728887f, -0.36022517f, 0.4809167f, -0.72135293f, 1.442695f);
    return slope * rest + float(exponent);
}

// With the sign of `x`.
__forceinline__ float power(float x, float exponent) {
    constexpr float SMALLEST = 0x1p-126f;
    const float logarithm = min(max(binary_logarithm(fabsf(x)) * exponent, -126.0f), 126.0f), whole = rintf(logarithm);
    const float fraction = polynomial(
        logarithm - whole, 0.00015453632f, 0.0013390875f, 0.009618081f, 0.05550357f, 0.2402265f, 0.6931472f, 1.0f);
    return copysignf(fabsf(x) >= SMALLEST ? fraction * __int_as_float((int(whole) + 127) << 23) : 0, x);
}
