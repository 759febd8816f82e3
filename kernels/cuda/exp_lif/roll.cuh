// Finds the neurons that need a window, so that warps are full of them. The rest are exactly at rest, and
// stay so until they hear something. Their order on the roll varies, but nothing that one computes depends on
// it.
#pragma once

#include "kernels/cuda/exp_lif/kernel.h"
#include "kernels/cuda/exp_lif/steps.cuh"
#include "kernels/cuda/run.cuh"

// Begins a slice: marks which of the block's neurons would do something even if they heard nothing.
__device__ __forceinline__ void find_stirred(const sk_lif_args &args, uint32_t begin, uint32_t end) {
    const sk_lif_cells &cells = args.cells;
#pragma unroll 2
    for (uint32_t neuron = begin + threadIdx.x; neuron - lane_id() < end; neuron += blockDim.x) {
        bool stirred = false;
        if (neuron < end) {
            uint32_t pending = cells.hold[neuron];
            for (uint32_t word = 0; word < args.model.flight_words; word++)
                pending |= cells.in_flight[(size_t)word * cells.stride + neuron];
            stirred = !is_at_rest({cells.u[neuron], cells.g[neuron]}) | (pending != 0) |
                      !sk_lif_rests(&args.model) | (input_row_of(args.run.inputs, neuron) != NO_ROW) |
                      (probe_of(args.run, neuron) < args.run.probe_count);
        }
        if (uint32_t word = __ballot_sync(ALL_LANES, stirred); lane_id() == 0)
            args.stirred[neuron / 32] = word;
    }
}

// Lives in shared memory, and lists a stretch of the block's neurons. The block synchronises between
// clearing, calling and reading it.
class Roll {
  public:
    // A lane's 32 neurons. A stretch's words are dealt to the warps in turn.
    struct Word {
        uint32_t index, mailed = 0, stirred = 0;
        bool present;

        __device__ __forceinline__ Word(const sk_lif_args &args, const sk_lif_mail &mail, uint32_t begin,
                                        uint32_t end)
            : index(begin / 32 + lane_id() * (blockDim.x / 32) + warp_id()), present(index * 32 < end) {
            if (present) {
                mailed = __ldcg(&mail.mailed[index]);
                stirred = args.stirred[index];
            }
        }
    };

    struct Entry {
        uint32_t offset; // from the stretch's first neuron
        bool has_mail;
    };

    __device__ static uint32_t longest_stretch() {
        return WORDS_PER_WARP * blockDim.x;
    }

    __device__ void clear() {
        used = 0;
    }

    // A neuron that has mail, or hears one of these hubs, is stirred for the rest of the slice.
    __device__ __forceinline__ void call(const sk_lif_args &args, const sk_lif_mail &mail, Word word,
                                         uint32_t hubs) {
        if (word.mailed)
            mail.mailed[word.index] = 0;
        for (; hubs; hubs &= hubs - 1)
            word.mailed |=
                word.present ? __ldg(&args.hubs.reached[word.index * SK_LIF_HUBS + __ffs(hubs) - 1]) : 0;
        if (word.mailed & ~word.stirred)
            args.stirred[word.index] = word.stirred |= word.mailed;
        uint32_t count = warp_sum(__popc(word.stirred)), at = 0;
        if (count && lane_id() == 0)
            at = add_in_shared(used, count);
        at = __shfl_sync(ALL_LANES, at, 0);
        for (uint32_t owner = 0, last = at + count; at < last; owner++) {
            uint32_t stirred = __shfl_sync(ALL_LANES, word.stirred, owner);
            uint32_t has_mail = __shfl_sync(ALL_LANES, word.mailed, owner) >> lane_id() & 1;
            if (stirred >> lane_id() & 1)
                entries[at + __popc(stirred & low_bits(lane_id()))] =
                    2 * (owner * blockDim.x + threadIdx.x) + has_mail;
            at += __popc(stirred);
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
