// Batcher's odd-even merge sort in registers. The compiler drops the comparisons that no wanted result depends on.
// A `Key` has `lower` and `higher`.
#pragma once
#include "cuda/types.cuh"

template <class Key, int COUNT> struct Run {
    Key at[COUNT ? COUNT : 1];

    template <int FIRST, int LENGTH, int STEP = 1> __forceinline__ Run<Key, LENGTH> part() const {
        Run<Key, LENGTH> taken;
        UNROLL for (int i = 0; i < LENGTH; i++) taken.at[i] = at[FIRST + i * STEP];
        return taken;
    }

    __forceinline__ auto evens() const { return part<0, (COUNT + 1) / 2, 2>(); }
    __forceinline__ auto odds() const { return part<1, COUNT / 2, 2>(); }
};

template <class Key, int A, int B> __forceinline__ Run<Key, A + B> merged(const Run<Key, A>& a, const Run<Key, B>& b) {
    if constexpr (A == 0) return b;
    else if constexpr (B == 0) return a;
    else if constexpr (A + B == 2) return {{a.at[0].lower(b.at[0]), a.at[0].higher(b.at[0])}};
    else {
        constexpr int ODDS = A / 2 + B / 2, EVENS = A + B - ODDS;
        const auto evens = merged(a.evens(), b.evens());
        const auto odds = merged(a.odds(), b.odds());
        Run<Key, A + B> all;
        all.at[0] = evens.at[0];
        all.at[A + B - 1] = EVENS == ODDS ? odds.at[ODDS - 1] : evens.at[EVENS - 1];
        UNROLL for (int i = 0; i < min(ODDS, EVENS - 1); i++) {
            all.at[2 * i + 1] = odds.at[i].lower(evens.at[i + 1]);
            all.at[2 * i + 2] = odds.at[i].higher(evens.at[i + 1]);
        }
        return all;
    }
}

template <class Key, int COUNT> __forceinline__ Run<Key, COUNT> sorted(const Run<Key, COUNT>& run) {
    constexpr int HALF = COUNT / 2;
    if constexpr (COUNT < 2) return run;
    else return merged(sorted(run.template part<0, HALF>()), sorted(run.template part<HALF, COUNT - HALF>()));
}
