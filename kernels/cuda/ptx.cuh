// The instructions that CUDA C++ has no name for. All of them exist from Turing on.
#pragma once
#include "cuda/types.cuh"

// Four sums, each clamped to 0..255, as the bytes of a word.
__forceinline__ u32 pack_saturated(int a, int b, int c, int d) {
    u32 high, word;
    asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, 0;" : "=r"(high) : "r"(d), "r"(c));
    asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %3;" : "=r"(word) : "r"(b), "r"(a), "r"(high));
    return word;
}

// Four matrices of 8 rows by 16 bytes in shared memory, whose rows lanes 0..7, 8..15 and so on point to.
// Lane 4g + t receives bytes 4t..4t+3 of row g of each.
__forceinline__ uint4 load_four_matrices(const u8* row) {
    uint4 words;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                 : "r"(u32(__cvta_generic_to_shared(row))));
    return words;
}

// sums[16 x 8] += a[16 x 32] * b[32 x 8] on the tensor cores, for bytes of the types A and B.
// Of each 16 terms, lane 4g + t holds 4t..4t+3 of a's rows g and g + 8 and of b's column g.
// It gets columns 2t and 2t + 1 of row g, then of row g + 8.
template <class A, class B>
void multiply_add(int (&sums)[4], uint4 a, uint2 b);

#if __CUDA_ARCH__ >= 800 && !defined(AS_TURING)  // which lets a later GPU test Turing's way
#define MMA(TYPES)                                                                                         \
    asm("mma.sync.aligned.m16n8k32.row.col.s32." TYPES ".s32"                                              \
        "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"                                            \
        : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])                                       \
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y))
#else
#define QUARTER(TYPES, FIRST, A_WORD, B_WORD)                                                              \
    asm("mma.sync.aligned.m8n8k16.row.col.s32." TYPES ".s32 {%0,%1}, {%2}, {%3}, {%0,%1};"                 \
        : "+r"(sums[FIRST]), "+r"(sums[FIRST + 1]) : "r"(A_WORD), "r"(B_WORD))
#define MMA(TYPES)                                                                                         \
    QUARTER(TYPES, 0, a.x, b.x); QUARTER(TYPES, 2, a.y, b.x);                                              \
    QUARTER(TYPES, 0, a.z, b.y); QUARTER(TYPES, 2, a.w, b.y)
#endif

template <> __forceinline__ void multiply_add<u8, i8>(int (&sums)[4], uint4 a, uint2 b) { MMA("u8.s8"); }
template <> __forceinline__ void multiply_add<i8, u8>(int (&sums)[4], uint4 a, uint2 b) { MMA("s8.u8"); }
template <> __forceinline__ void multiply_add<i8, i8>(int (&sums)[4], uint4 a, uint2 b) { MMA("s8.s8"); }
