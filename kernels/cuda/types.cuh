#pragma once

using u8 = unsigned char;
using i8 = signed char;
using u16 = unsigned short;
using u32 = unsigned int;
using i64 = long long;
using u64 = unsigned long long;

constexpr int WARP = 32;
constexpr u32 WHOLE_WARP = 0xffffffff;

constexpr int ceil_div(int value, int divisor) { return (value + divisor - 1) / divisor; }

// Pointers that come out of a table are generic, and slower, until the compiler is told.
template <class T>
__forceinline__ T* in_global(T* pointer) {
    __builtin_assume(__isGlobal(pointer));
    return pointer;
}

#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
