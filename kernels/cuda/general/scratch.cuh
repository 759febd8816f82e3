// Device memory for one piece of work, and running totals in it.
#pragma once

#include "kernels/cuda/general/each.cuh"

constexpr uint64_t LIGHT_PIECE = 1 << 22; // calls of a short body that take a fraction of a millisecond

template <typename Value> struct Scratch {
    sk_buffer buffer = {};

    Scratch() = default;
    Scratch(const Scratch &) = delete;
    ~Scratch() {
        sk_buffer_free(&buffer);
    }

    // Zeros, unless values are given.
    sk_status make(const sk_instance *instance, uint64_t count, const Value *values, sk_error *error) {
        return sk_network_buffer(instance->network, values, count * sizeof(Value), &buffer, error);
    }

    Value *data() const {
        return static_cast<Value *>(buffer.data);
    }
};

// Replaces each count by the sum of those before it. Sums stop at UINT32_MAX, which no caller accepts.
inline sk_status accumulate(const sk_instance *instance, uint32_t *counts, uint64_t length, uint32_t *total,
                            sk_error *error) {
    constexpr uint64_t RUN = 64;
    uint64_t runs = sk_max(sk_ceil_div(length, RUN), 1);
    Scratch<uint32_t> scratch;
    SK_TRY(scratch.make(instance, runs, nullptr, error));
    uint32_t *sums = scratch.data();
    SK_TRY(for_each(instance, runs, LIGHT_PIECE / RUN, error, [=] __device__(uint64_t run) {
        uint64_t sum = 0;
        for (uint64_t k = run * RUN; k < sk_min((run + 1) * RUN, length); k++)
            sum += counts[k];
        sums[run] = (uint32_t)sk_min(sum, UINT32_MAX);
    }));
    SK_TRY(runs > 1 ? accumulate(instance, sums, runs, total, error)
                    : sk_buffer_read(&scratch.buffer, total, error));
    return for_each(instance, runs, LIGHT_PIECE / RUN, error, [=] __device__(uint64_t run) {
        uint32_t before = runs > 1 ? sums[run] : 0;
        for (uint64_t k = run * RUN; k < sk_min((run + 1) * RUN, length); k++) {
            uint32_t count = counts[k];
            counts[k] = before;
            before += count;
        }
    });
}
