// The barrier between the rounds of a resident kernel, and the decision to stop at one.
#pragma once

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/timeline.cuh"
#include "kernels/cuda/warp.cuh"

constexpr uint32_t CLERK = 64; // a thread for small jobs, in a warp that has no part in the barrier

// Tells one thread when a slice should end. The interrupt is in host memory, so it is read only now and then.
struct Stopwatch {
    uint64_t deadline_ns, next_look_ns;

    __device__ void start(uint64_t budget_ns, uint64_t look_every_ns) {
        uint64_t now = device_time_ns();
        deadline_ns = budget_ns && now + budget_ns > now ? now + budget_ns : UINT64_MAX;
        next_look_ns = now + look_every_ns;
    }

    template <typename Look> __device__ bool expired(uint64_t look_every_ns, Look is_interrupted) {
        uint64_t now = device_time_ns();
        if (now < next_look_ns)
            return now >= deadline_ns;
        next_look_ns = now + look_every_ns;
        return now >= deadline_ns || is_interrupted();
    }
};

// A grid-wide barrier in two halves, with room between them for work that needs no other block. Its word
// counts arrivals in the low half. Block 0 stops the slice by writing the round's number in the high half as
// it arrives.
//
// Waiting does not acquire, since that would empty L1 of the graph on every round. So whatever other blocks
// write must be read from L2.
class Barrier {
  public:
    struct Shared {
        Stopwatch stopwatch;
        bool expired, stop;
    };

    __device__ Barrier(const sk_cuda_run &run, Shared &shared) : run(run), shared(shared) {
        let_next_kernel_start();
        if (is_timekeeper()) {
            shared.stopwatch.start(run.budget_ns, LOOK_EVERY_NS);
            shared.expired = false;
        }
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
        if (is_timekeeper() && shared.stopwatch.expired(LOOK_EVERY_NS, is_interrupted))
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

    // Copies in the run's fresh words and clears its counts, for all blocks to see.
    __device__ void fetch() {
        if (!run.fetches[0].words && !run.fetches[1].words && !run.counts_to_clear)
            return;
        // Warps take turns across the blocks, so that a short copy is spread over the SMs.
        uint32_t first = (warp_id() * gridDim.x + blockIdx.x) * 32 + lane_id(),
                 stride = gridDim.x * blockDim.x;
        for (const sk_cuda_fetch &part : run.fetches)
            for (uint32_t k = first; k < part.words; k += stride)
                part.to[k] = part.from[k];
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

  private:
    static constexpr uint64_t LOOK_EVERY_NS = 50000;
    enum Proposal { NONE, PROPOSING, MADE };

    __device__ static bool is_timekeeper() {
        return blockIdx.x == 0 && threadIdx.x == 32;
    }

    __device__ unsigned long long await_arrivals() const {
        unsigned long long word;
        do
            asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];"
                         : "=l"(word)
                         : "l"(&run.control->barrier)
                         : "memory");
        while ((uint32_t)word < round * gridDim.x);
        return word;
    }

    const sk_cuda_run &run;
    Shared &shared;
    uint32_t round = 0;
    Proposal proposal = NONE;
};
