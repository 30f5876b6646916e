// Unsigned integers that sort as values of any type do.
#pragma once
#include "cuda/reals.cuh"

template <class T> constexpr u32 SIGN = 1u << 8 * sizeof(T) - 1;
template <class T> constexpr u32 ALL_BITS = SIGN<T> - 1 + SIGN<T>;

template <class T> __forceinline__ u32 key_of(T value) {
    u32 bits = 0;
    memcpy(&bits, &value, sizeof value);
    if (Limits<T>::IS_FLOAT) return bits & SIGN<T> ? bits ^ ALL_BITS<T> : bits | SIGN<T>;
    return Limits<T>::LOWEST < 0 ? bits ^ SIGN<T> : bits;
}

template <class T> __forceinline__ T from_key(u32 key) {
    if (Limits<T>::IS_FLOAT) key ^= key & SIGN<T> ? SIGN<T> : ALL_BITS<T>;
    else if (Limits<T>::LOWEST < 0) key ^= SIGN<T>;
    T value;
    memcpy(&value, &key, sizeof value);
    return value;
}
