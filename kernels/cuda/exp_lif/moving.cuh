// Finds the neurons that need a window, so that warps are full of them. The rest are exactly at rest, and
// stay so until they get input. Their order in the list varies, but nothing that one computes depends on
// it.
#pragma once

#include "kernels/cuda/exp_lif/kernel.h"
#include "kernels/cuda/exp_lif/steps.cuh"
#include "kernels/cuda/run.cuh"

__device__ __forceinline__ bool has_rarer_cause(const sk_lif_args &args, uint32_t neuron) {
    bool moving = !sk_lif_rests(&args.model) | (probe_of(args.run, neuron) < args.run.probe_count);
#pragma unroll 1
    for (uint32_t word = 1; word < args.model.flight_words; word++)
        moving |= args.cells.in_flight[(size_t)word * args.cells.stride + neuron] != 0;
#pragma unroll 1
    for (uint32_t t = 0; args.has_timed_events && t < args.run.inputs.table_count; t++)
        moving |= sk_rank_has(args.run.inputs.tables[t].index[neuron / 32], neuron);
    return moving;
}

// Begins a slice: marks which of the block's neurons would do something even if they got no input. The time
// goes in waiting for loads, so a thread makes those of several neurons together.
template <uint32_t AtOnce>
__device__ __forceinline__ void find_moving(const sk_lif_args &args, uint32_t begin, uint32_t end) {
    const sk_lif_cells &cells = args.cells;
    const bool may_have_rarer = !sk_lif_rests(&args.model) || args.run.probe_count ||
                                args.model.flight_words > 1 || args.has_timed_events;
#pragma unroll 1
    for (uint32_t first = begin + threadIdx.x; first - place_in_warp() < end; first += AtOnce * blockDim.x) {
        bool stirs[AtOnce];
#pragma unroll
        for (uint32_t k = 0; k < AtOnce; k++) {
            uint32_t neuron = min(first + k * blockDim.x, end - 1);
            stirs[k] = !is_at_rest({cells.u[neuron], cells.g[neuron]}) |
                       ((cells.hold[neuron] | cells.in_flight[neuron]) != 0) |
                       sk_rank_has(args.run.inputs.index[neuron / 32], neuron);
        }
#pragma unroll
        for (uint32_t k = 0; k < AtOnce; k++) {
            uint32_t neuron = first + k * blockDim.x;
            bool moving = neuron < end && (stirs[k] || (may_have_rarer && has_rarer_cause(args, neuron)));
            if (uint32_t word = __ballot_sync(WHOLE_WARP, moving); place_in_warp() == 0 && neuron < end)
                args.moving[neuron / 32] = word;
        }
    }
}

// Lives in shared memory, and lists a section of the block's neurons. The block synchronises between
// clearing, filling and reading it.
class MovingList {
  public:
    // A thread's 32 neurons. A section's words are dealt to the warps in turn.
    struct Word {
        uint32_t index, receiving = 0, moving = 0;
        bool present;

        __device__ __forceinline__ Word(const sk_lif_args &args, const sk_lif_arrivals &arrivals,
                                        uint32_t begin, uint32_t end)
            : index(begin / 32 + place_in_warp() * (blockDim.x / 32) + warp_id()), present(index * 32 < end) {
            if (present) {
                receiving = load_coherent(&arrivals.receiving[index]);
                moving = args.moving[index];
            }
        }
    };

    struct Entry {
        uint32_t offset; // from the section's first neuron
        bool has_input;
    };

    __device__ static uint32_t longest_section() {
        return WORDS_PER_WARP * blockDim.x;
    }

    __device__ void clear() {
        used = 0;
    }

    // A neuron that has input, or is a target of one of these hubs, is moving for the rest of the slice.
    __device__ __forceinline__ void fill(const sk_lif_args &args, const sk_lif_arrivals &arrivals, Word word,
                                         uint32_t hubs) {
        if (word.receiving)
            arrivals.receiving[word.index] = 0;
        for (; hubs; hubs &= hubs - 1)
            word.receiving |=
                word.present ? __ldg(&args.hubs.reached[word.index * SK_LIF_HUBS + __ffs(hubs) - 1]) : 0;
        if (word.receiving & ~word.moving)
            args.moving[word.index] = word.moving |= word.receiving;
        uint32_t count = warp_sum(__popc(word.moving)), at = 0;
        if (count && place_in_warp() == 0)
            at = add_in_shared(used, count);
        at = __shfl_sync(WHOLE_WARP, at, 0);
        for (uint32_t owner = 0, last = at + count; at < last; owner++) {
            uint32_t moving = __shfl_sync(WHOLE_WARP, word.moving, owner);
            uint32_t has_input = __shfl_sync(WHOLE_WARP, word.receiving, owner) >> place_in_warp() & 1;
            if (moving >> place_in_warp() & 1)
                entries[at + __popc(moving & low_bits(place_in_warp()))] =
                    2 * (owner * blockDim.x + threadIdx.x) + has_input;
            at += __popc(moving);
        }
    }

    // For a team's block, which has many sections and no hubs. Lists all of its moving neurons, unless they
    // are too many. Synchronises the block before it fills the list.
    __device__ __forceinline__ bool fill_with_all(const sk_lif_args &args, const sk_lif_arrivals &arrivals,
                                                  uint32_t begin, uint32_t end) {
        constexpr uint32_t WORDS = 8;
        if (end - begin > WORDS * 32 * blockDim.x)
            return false;
        auto index_of = [&](uint32_t k) { return begin / 32 + k * blockDim.x + threadIdx.x; };
        uint32_t receiving[WORDS], moving[WORDS], count = 0;
#pragma unroll
        for (uint32_t k = 0; k < WORDS; k++) {
            receiving[k] = load_coherent(&arrivals.receiving[min(index_of(k), (end - 1) / 32)]);
            moving[k] = args.moving[min(index_of(k), (end - 1) / 32)];
        }
#pragma unroll
        for (uint32_t k = 0; k < WORDS; k++)
            count += index_of(k) * 32 < end ? __popc(moving[k] | receiving[k]) : 0;
        const Scan scan = block_scan(count, warp_totals);
        if (scan.total > CAPACITY / 2)
            return false;
        if (threadIdx.x == 0)
            used = scan.total;
#pragma unroll
        for (uint32_t k = 0, at = scan.before; k < WORDS && index_of(k) * 32 < end; k++) {
            if (receiving[k])
                arrivals.receiving[index_of(k)] = 0;
            if (receiving[k] & ~moving[k])
                args.moving[index_of(k)] = moving[k] |= receiving[k];
#pragma unroll 1
            for (uint32_t left = moving[k]; left; left &= left - 1)
                wide_entries[at++] =
                    2 * (index_of(k) * 32 - begin + __ffs(left) - 1) + ((receiving[k] & left & -left) != 0);
        }
        return true;
    }

    __device__ uint32_t length() const {
        return used;
    }

    __device__ Entry at(uint32_t place, bool has_all) const {
        uint32_t entry = has_all ? wide_entries[place] : entries[place];
        return {entry / 2, entry % 2 != 0};
    }

  private:
    static constexpr uint32_t WORDS_PER_WARP = 20, CAPACITY = WORDS_PER_WARP * SK_LIF_MOST_THREADS;
    static_assert(CAPACITY <= 1U << 15, "an entry has 15 bits for its offset");

    uint32_t used, warp_totals[32];
    union {
        uint16_t entries[CAPACITY];
        uint32_t wide_entries[CAPACITY / 2];
    };
};
