// What a model's resident kernel needs beyond its model: a barrier, the decision to stop, and the timeline.
#pragma once

#include "kernels/cuda/overlap.cuh"
#include "kernels/cuda/run.h"
#include "kernels/cuda/warp.cuh"

// For __launch_bounds__ of blocks a little over 512 threads: Turing holds only 1,024 on an SM.
#if __CUDA_ARCH__ == 750
#define SK_CUDA_SMALL_BLOCKS_PER_SM 1
#else
#define SK_CUDA_SMALL_BLOCKS_PER_SM SK_CUDA_BLOCKS_PER_SM
#endif

__device__ __forceinline__ uint64_t device_time_ns() {
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// Reads what another block wrote, from L2.
__device__ __forceinline__ uint32_t load_coherent(const uint32_t *from) {
    uint32_t value;
    asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(from) : "memory");
    return value;
}

// Atomics that send no answer back. In a kernel with a fence, the compiler's own always do.
__device__ __forceinline__ void post_or(uint32_t *to, uint32_t bits) {
    asm volatile("red.relaxed.gpu.global.or.b32 [%0], %1;" ::"l"(to), "r"(bits) : "memory");
}

template <typename Integer> __device__ __forceinline__ void post_add(Integer *to, int64_t amount) {
    if constexpr (sizeof(Integer) == 4)
        asm volatile("red.relaxed.gpu.global.add.u32 [%0], %1;" ::"l"(to), "r"((int32_t)amount) : "memory");
    else
        asm volatile("red.relaxed.gpu.global.add.u64 [%0], %1;" ::"l"(to), "l"(amount) : "memory");
}

// The block reads these bytes once, so that they are in L1 when a step needs them.
__device__ inline void warm_cache(const void *from, uint32_t bytes, uint32_t &sink) {
    constexpr uint32_t SECTOR = 32;
    uint32_t seen = 0;
#pragma unroll 4
    for (uint32_t at = threadIdx.x * SECTOR; at < bytes; at += blockDim.x * SECTOR)
        seen += __ldg(static_cast<const uint8_t *>(from) + at);
    if (seen == UINT32_MAX) // never, but the compiler must keep the loads
        sink = seen;
}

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

    // Copies in the run's fresh words and clears its counts, for all blocks to see. If `always`, it is a
    // barrier even when there is nothing to do.
    __device__ void fetch(bool always = false) {
        if (!always && !run.fetches[0].words && !run.fetches[1].words && !run.counts_to_clear)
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

// Compiles to nothing unless `On`.
template <bool On> struct Timeline {
    uint32_t used = 0;

    __device__ void mark(const sk_cuda_run &run, sk_phase phase, uint32_t step) {
        if (!On || !run.marks || threadIdx.x != 0 || used == SK_CUDA_MARKS_PER_BLOCK)
            return;
        uint32_t sm;
        asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
        run.marks[blockIdx.x * SK_CUDA_MARKS_PER_BLOCK + used++] = {device_time_ns(), step, (uint16_t)sm,
                                                                    (uint16_t)phase};
    }
};

// Called after the barrier that follows the last step. The raster is then complete, so a small observer can
// begin while the last inputs are still being added.
__device__ __forceinline__ void announce_steps(const sk_cuda_run &run, uint32_t steps) {
    if (blockIdx.x == 0 && threadIdx.x == blockDim.x - 1)
        asm volatile("st.release.gpu.global.u32 [%0], %1;" ::"l"(&run.control->steps_done), "r"(steps)
                     : "memory");
}

__device__ __forceinline__ void await_announcement(const sk_cuda_control *control) {
    if (threadIdx.x == 0) {
        while (!load_coherent(&control->steps_done))
            continue;
        __threadfence();
    }
    __syncthreads();
}

// Every thread calls it last, with the spikes of its own neurons.
__device__ __forceinline__ void report_spikes(const sk_cuda_run &run, uint32_t spike_count) {
    if (auto of_warp = butterfly_sum((unsigned long long)spike_count); of_warp && lane_id() == 0)
        post_add(&run.control->spike_count, of_warp);
}

// The neuron's column among the samples; probe_count if it has none.
__device__ inline uint32_t probe_of(const sk_cuda_run &run, uint32_t neuron) {
    uint32_t low = 0, high = run.probe_count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (run.probes[middle] < neuron)
            low = middle + 1;
        else
            high = middle;
    }
    return low < run.probe_count && run.probes[low] == neuron ? low : run.probe_count;
}

// Records a probe's value after the slice's step `offset`, if that step is sampled.
__device__ inline void sample(const sk_cuda_run &run, uint32_t probe, uint32_t offset, double value) {
    if ((run.first_step + offset) % run.probe_every == 0)
        run.samples[offset / run.probe_every * run.probe_count + probe] = value;
}

// The neuron's row among the inputs, or NO_ROW.
constexpr uint32_t NO_ROW = UINT32_MAX;

__device__ __forceinline__ uint32_t input_row_of(const sk_inputs &inputs, uint32_t neuron) {
    sk_rank_word word = inputs.index[neuron / 32];
    return sk_rank_has(word, neuron) ? sk_rank_of(word, neuron) : NO_ROW;
}

// Lets a kernel have this much shared memory, and says how many of its blocks fit on an SM.
template <typename Kernel>
cudaError_t blocks_per_sm(Kernel kernel, uint32_t threads, size_t shared_bytes, int *blocks) {
    cudaError_t code =
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, (int)shared_bytes);
    return code ? code
                : cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, (int)threads, shared_bytes);
}

// Blocks that wait for each other must all be resident, which only a cooperative launch promises.
template <typename Args>
cudaError_t launch_resident(void (*kernel)(Args), const Args &args, uint32_t blocks, uint32_t threads,
                            size_t shared_bytes, cudaStream_t stream) {
    void *arguments[] = {(void *)&args};
    if (blocks == 1)
        return cudaLaunchKernel((void *)kernel, blocks, threads, arguments, shared_bytes, stream);
    return cudaLaunchCooperativeKernel((void *)kernel, blocks, threads, arguments, shared_bytes, stream);
}
