// Adds a neuron's inputs in order. A hub's run is the longest chain of dependent instructions in a tick.
#pragma once

#include "kernels/cuda/warp.cuh"
#include "kernels/model/tick/tick.h"

// With smaller addends a sum could be subnormal in f32, where receive_in_f64 is wrong. With these, a sum is
// the membrane itself, zero, or at least 2^-113.
__device__ __forceinline__ bool is_tiny(double addend) {
    return addend != 0 && fabs(addend) < 0x1p-60;
}

// sk_tick_receive without its two slow conversions: integer instructions round the sum's last 29 bits away.
// Rounding halves up and halves down differ only on a tie, and then their last bits AND to the even one. It
// is PTX so that the comparison with the floor runs beside the rounding rather than before it.
__device__ __forceinline__ double receive_in_f64(double membrane, double addend, double keep_above,
                                                 double floor) {
    asm("{\n"
        ".reg .f64 sum;\n"
        ".reg .b32 low, high, up, down, new_low, new_high;\n"
        ".reg .pred keep;\n"
        "add.rn.f64 sum, %0, %1;\n"
        "setp.gt.f64 keep, sum, %2;\n"
        "mov.b64 {low, high}, sum;\n"
        "mov.b64 {new_low, new_high}, %3;\n"
        "add.u32 down, low, 0x0FFFFFFF;\n"
        "add.cc.u32 up, low, 0x10000000;\n"
        "addc.u32 high, high, 0;\n"
        "lop3.b32 low, up, down, 0xC0000000, 0xE0;\n" // up & (down | 0xC0000000)
        "@keep and.b32 new_low, low, 0xE0000000;\n"
        "selp.b32 new_high, high, new_high, keep;\n"
        "mov.b64 %0, {new_low, new_high};\n"
        "}"
        : "+d"(membrane)
        : "d"(addend), "d"(keep_above), "d"(floor));
    return membrane;
}

constexpr uint32_t FOLD_AHEAD =
    4; // addends loaded before they are needed, so up to this many past a run's end

// Adds `count` addends, of which `next` holds the first, and leaves the ones after them in `next`.
__device__ __forceinline__ void add_ahead(double &sum, double (&next)[FOLD_AHEAD], const double *addends,
                                          uint32_t count, double keep_above, double floor) {
#pragma unroll
    for (uint32_t k = 0; k < count; k++) {
        sum = receive_in_f64(sum, next[k % FOLD_AHEAD], keep_above, floor);
        next[k % FOLD_AHEAD] = addends[FOLD_AHEAD + k];
    }
}

// For a long run, none of it tiny.
__device__ __forceinline__ float fold(const sk_tick &model, float membrane, const double *addends,
                                      uint32_t at, uint32_t end) {
    double sum = membrane, floor = (float)model.floor, keep_above = model.keep_above;
    double next[FOLD_AHEAD];
#pragma unroll
    for (uint32_t k = 0; k < FOLD_AHEAD; k++)
        next[k] = addends[at + k];
#pragma unroll 1
    for (; at + 4 * FOLD_AHEAD <= end; at += 4 * FOLD_AHEAD)
        add_ahead(sum, next, addends + at, 4 * FOLD_AHEAD, keep_above, floor);
#pragma unroll 1
    for (; at + FOLD_AHEAD <= end; at += FOLD_AHEAD)
        add_ahead(sum, next, addends + at, FOLD_AHEAD, keep_above, floor);
#pragma unroll
    for (uint32_t k = 0; k < FOLD_AHEAD - 1; k++) {
        double added = receive_in_f64(sum, next[k], keep_above, floor);
        sum = at + k < end ? added : sum;
    }
    return (float)sum;
}
