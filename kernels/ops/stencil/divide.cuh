// sum / divisor, rounded to nearest with ties to even. `division` in methods.py picks the cheapest exact way.
#pragma once
#include "cuda/types.cuh"

enum Division { BY_ONE, BY_RECIPROCAL, BY_SHIFT, BY_CORRECTION };

template <Division METHOD>
struct Divider {
    int divisor, shift;
    float reciprocal;

    Divider(int divisor) : divisor(divisor), shift(__ffs(divisor) - 1), reciprocal(__frcp_rn(divisor)) {}

    __forceinline__ int operator()(int sum) const {
        if (METHOD == BY_ONE) return sum;
        // Read as a float, a whole number below 2^24 counts units of 2^-149, and so does the rounded product.
        // Negative numbers read as NaN or as negative floats, and both saturate to zero.
        if (METHOD == BY_RECIPROCAL) return __float_as_int(__saturatef(__int_as_float(sum) * reciprocal));
        if (METHOD == BY_SHIFT) return (sum + (divisor / 2 - 1) + (sum >> shift & 1)) >> shift;
        const int estimate = __float2int_rn(sum * reciprocal), is_odd = estimate & 1;
        const int twice_rest = 2 * (u32(sum) - u32(estimate) * divisor);
        return estimate + (twice_rest > divisor - is_odd) - (twice_rest < is_odd - divisor);
    }
};
