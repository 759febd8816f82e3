// The barrier between the rounds of a resident kernel, and the decision to stop at one.
#pragma once

#include "kernels/cuda/gate.cuh"
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/timeline.cuh"
#include "kernels/cuda/warp.cuh"

constexpr uint32_t HELPER_THREAD = 64; // a thread for small jobs, in a warp that has no part in the barrier

// Tells one thread when a slice should end, by its SM's count of cycles. The interrupt is in host memory, so
// it is read only now and then. If the block is preempted and resumes on another SM, the slice may end early.
struct Stopwatch {
    uint64_t started, budget, next_look;

    __device__ void start(uint64_t budget_cycles, uint64_t look_every) {
        started = clock64();
        budget = budget_cycles ? budget_cycles : UINT64_MAX;
        next_look = look_every;
    }

    template <typename Look> __device__ bool expired(uint64_t look_every, Look is_interrupted) {
        uint64_t elapsed = clock64() - started;
        if (next_look - elapsed <= look_every)
            return elapsed >= budget;
        next_look = elapsed + look_every;
        return elapsed >= budget || is_interrupted();
    }
};

// A grid-wide barrier in two halves, with room between them for work that needs no other block. Its word
// counts arrivals in the low half. Block 0 stops the slice by writing the round's number in the high half as
// it arrives.
//
// Arriving releases and waiting acquires, as PTX's memory model requires. But acquiring empties L1, which
// holds the block's share of the graph. So it is left out for sm_90 code on an sm_90 card. There,
// load_coherent and load_if always read L2, and are not issued until the wait has ended. Whatever another
// block writes must be read with them.
class Barrier {
  public:
    struct Shared {
        Stopwatch stopwatch;
        bool expired, stop;
    };

    __device__ Barrier(const sk_cuda_run &run, Shared &shared) : run(run), shared(shared) {
        let_next_kernel_start();
    }

    // Begins the slice. False if the kernel was launched for one that has not come, and must end.
    __device__ bool begin() {
        if (!pass_gate(run))
            return false;
        if (is_timekeeper()) {
            shared.stopwatch.start(run.budget_cycles, LOOK_EVERY_CYCLES);
            shared.expired = false;
        }
        fetch();
        return true;
    }

    // The block has just synchronised.
    __device__ void arrive() {
        round++;
        if (threadIdx.x == 0 && gridDim.x > 1) {
            unsigned long long arrival = proposal == PROPOSING ? (unsigned long long)round << 32 | 1 : 1;
            asm volatile("red.release.gpu.global.add.u64 [%0], %1;" ::"l"(&run.control->barrier), "l"(arrival)
                         : "memory");
        }
        auto is_interrupted = [&] { return *(const volatile uint32_t *)run.interrupt; };
        if (is_timekeeper() && shared.stopwatch.expired(LOOK_EVERY_CYCLES, is_interrupted))
            shared.expired = true;
    }

    // Synchronises the block, and returns true, once, in every block, if the slice should stop.
    __device__ bool wait() {
        if (threadIdx.x == 0)
            shared.stop = gridDim.x > 1 ? await_arrivals() >> 32 == round : proposal == PROPOSING;
        __syncthreads();
        if (threadIdx.x == 0 && blockIdx.x == 0)
            proposal = proposal != NONE ? MADE : shared.expired ? PROPOSING : NONE;
        return shared.stop;
    }

  private:
    static constexpr uint64_t LOOK_EVERY_CYCLES = 100000;
    enum Proposal { NONE, PROPOSING, MADE };

    // Copies in the run's fresh words and clears its counts, for all blocks to see.
    __device__ void fetch() {
        if (!run.fetch.words && !run.counts_to_clear)
            return;
        // Warps take turns across the blocks, so that a short copy is spread over the SMs.
        uint32_t first = (warp_id() * gridDim.x + blockIdx.x) * 32 + place_in_warp(),
                 stride = gridDim.x * blockDim.x;
        for (uint32_t k = first, piece = 0; k < run.fetch.words; k += stride) {
            uint64_t word = run.fetch.from[k];
            while (piece + 1 < run.fetch.piece_count && run.fetch.pieces[piece + 1].first_word <= k)
                piece++;
            run.fetch.pieces[piece].to[k - run.fetch.pieces[piece].first_word] = word;
        }
        for (uint32_t k = first; run.counts_to_clear && k < run.neurons; k += stride)
            run.counts_to_clear[k] = 0;
        __syncthreads();
        arrive();
        if (threadIdx.x == 0 && gridDim.x > 1) {
            await_arrivals();
            __threadfence();
        }
        __syncthreads();
    }

    __device__ static bool is_timekeeper() {
        return blockIdx.x == 0 && threadIdx.x == 32;
    }

    __device__ unsigned long long await_arrivals() const {
        unsigned long long word;
        do {
            if (run.barrier_acquires)
                asm volatile("ld.acquire.gpu.global.u64 %0, [%1];"
                             : "=l"(word)
                             : "l"(&run.control->barrier)
                             : "memory");
            else
                asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];"
                             : "=l"(word)
                             : "l"(&run.control->barrier)
                             : "memory");
        } while ((uint32_t)word < round * gridDim.x);
        return word;
    }

    const sk_cuda_run &run;
    Shared &shared;
    uint32_t round = 0;
    Proposal proposal = NONE;
};
