// Every retouch is built from its `Terms`, and gives one value of a pixel at a place. On a tile of bytes it is asked
// for each channel in turn, and the compiler shares the work.
#pragma once
#include "ops/color/color.cuh"
#include "ops/erase/erase.cuh"
#include "ops/invert/invert.cuh"
#include "ops/noise/noise.cuh"

template <class Retouch> __forceinline__ const typename Retouch::Terms& terms_at(const void* address) {
    return *in_global(static_cast<const typename Retouch::Terms*>(address));
}
