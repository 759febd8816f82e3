// Finds the neurons that need a window, so that warps are full of them. The rest are exactly at rest, and
// stay so until they get input. Their order in the list varies, but nothing that one computes depends on
// it.
#pragma once

#include "kernels/cuda/exp_lif/kernel.h"
#include "kernels/cuda/exp_lif/steps.cuh"
#include "kernels/cuda/run.cuh"

// Begins a slice: marks which of the block's neurons would do something even if they got no input.
__device__ __forceinline__ void find_moving(const sk_lif_args &args, uint32_t begin, uint32_t end) {
    const sk_lif_cells &cells = args.cells;
#pragma unroll 2
    for (uint32_t neuron = begin + threadIdx.x; neuron - place_in_warp() < end; neuron += blockDim.x) {
        bool moving = false;
        if (neuron < end) {
            uint32_t pending = cells.hold[neuron];
            for (uint32_t word = 0; word < args.model.flight_words; word++)
                pending |= cells.in_flight[(size_t)word * cells.stride + neuron];
            moving = !is_at_rest({cells.u[neuron], cells.g[neuron]}) | (pending != 0) |
                     !sk_lif_rests(&args.model) | (sk_row_of(args.run.inputs.index, neuron) != SK_NO_ROW) |
                     (probe_of(args.run, neuron) < args.run.probe_count);
            for (uint32_t t = 0; args.has_timed_events && t < args.run.inputs.table_count; t++)
                moving |= sk_rank_has(args.run.inputs.tables[t].index[neuron / 32], neuron);
        }
        if (uint32_t word = __ballot_sync(WHOLE_WARP, moving); place_in_warp() == 0)
            args.moving[neuron / 32] = word;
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

    __device__ uint32_t length() const {
        return used;
    }

    __device__ Entry operator[](uint32_t place) const {
        return {entries[place] / 2U, entries[place] % 2 != 0};
    }

  private:
    static constexpr uint32_t WORDS_PER_WARP = 20, CAPACITY = WORDS_PER_WARP * SK_LIF_MOST_THREADS;
    static_assert(CAPACITY <= 1U << 15, "an entry has 15 bits for its offset");

    uint32_t used;
    uint16_t entries[CAPACITY];
};
