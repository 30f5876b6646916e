// From the types of pixels to floats and back, as levels.py defines it.
#pragma once
#include "cuda/types.cuh"

struct f16 {
    u16 bits;
};

template <class T> struct Limits {
    static constexpr bool IS_FLOAT = true;
    static constexpr int LOWEST = 0;
};

template <int LOW, int HIGH> struct WholeLimits {
    static constexpr bool IS_FLOAT = false;
    static constexpr int LOWEST = LOW, HIGHEST = HIGH;
};

template <> struct Limits<u8> : WholeLimits<0, 255> {};
template <> struct Limits<i8> : WholeLimits<-128, 127> {};
template <> struct Limits<u16> : WholeLimits<0, 65535> {};
template <> struct Limits<short> : WholeLimits<-32768, 32767> {};
template <> struct Limits<int> : WholeLimits<-2147483647 - 1, 2147483647> {};

template <class Float, class T> __forceinline__ Float real(T value) { return value; }

template <class Float> __forceinline__ Float real(f16 value) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
    return wide;
}

// With NumPy's bits.
template <class Float> __forceinline__ Float not_a_number() {
    if constexpr (sizeof(Float) == 4) return __int_as_float(0x7fc00000);
    else return __longlong_as_double(0x7ff8000000000000);
}

// These saturate.
__forceinline__ int nearest(float value) { return __float2int_rn(value); }
__forceinline__ int nearest(double value) { return isnan(value) ? 0 : __double2int_rn(value); }

template <class T, class Float> __forceinline__ T stored(Float value) {
    if constexpr (!Limits<T>::IS_FLOAT) {
        return min(max(nearest(value), Limits<T>::LOWEST), Limits<T>::HIGHEST);
    } else if constexpr (sizeof(T) == sizeof(f16)) {
        f16 half = {0x7e00};
        if (!isnan(value)) asm("cvt.rn.f16.f64 %0, %1;" : "=h"(half.bits) : "d"(double(value)));
        return half;
    } else {
        return isnan(value) ? not_a_number<T>() : T(value);
    }
}

template <> __forceinline__ u16 stored<u16, float>(float value) {
    u16 level;
    asm("cvt.rni.u16.f32 %0, %1;" : "=h"(level) : "f"(value));
    return level;
}
