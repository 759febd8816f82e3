// Many ticks in one launch, on either schedule. Round r takes in the spikes of step r - 1 and runs step r.
#include "kernels/cuda/tick/tile.cuh"

namespace {

constexpr uint32_t MOST_ADDENDS = 4096; // more would take from the L1 cache that holds the graph
constexpr uint32_t CLERK = 64;          // a thread for small jobs, in a warp that has no part in the barrier

template <typename Shared>
__device__ __forceinline__ void look_up_sources(const sk_cuda_run &run, Shared &shared, uint32_t step) {
    if (uint32_t source = blockDim.x - 1 - threadIdx.x; source < run.inputs.source_count)
        shared.values_at[source] = sk_source_values_at(&run.inputs.sources[source], run.first_step + step);
}

// Ends with the block synchronised.
template <typename Work, typename Marks>
__device__ __forceinline__ void run_round(Work &work, Marks &timeline, uint32_t step, bool is_last,
                                          uint32_t &spike_count) {
    const sk_cuda_run &run = work.args.run;
    if (step > 0)
        work.receive(step - 1);
    if (step > 0 && run.samples)
        work.sample_probes(step - 1);
    if (step == 0 || is_last)
        __syncthreads();
    timeline.mark(run, SK_PHASE_GATHER, step);
    if (is_last)
        return;
    work.sweep(step, spike_count);
    __syncthreads();
    timeline.mark(run, SK_PHASE_UPDATE, step);
    work.deliver(step);
    __syncthreads();
    timeline.mark(run, SK_PHASE_DELIVER, step);
    if (threadIdx.x == CLERK)
        work.shared.queue.clear();
}

template <typename Work, typename Marks>
__device__ __forceinline__ void run_tiles(Work &work, Marks &timeline, uint32_t step, bool is_last,
                                          uint32_t &spike_count) {
    const sk_tick_args &args = work.args;
    if (!is_last)
        work.post_kicks(step + 1);
    for (uint32_t tile = blockIdx.x; tile < args.tile_count; tile += gridDim.x) {
        work.load(tile, step);
        run_round(work, timeline, step, is_last, spike_count);
        work.store(step);
    }
}

template <sk_tick_schedule Schedule, bool Stamped>
__global__ void __launch_bounds__(SK_TICK_THREADS(Schedule), Schedule == SK_TICK_PINNED ? 1 : 2)
    tick(const __grid_constant__ sk_tick_args args) {
    constexpr bool PINNED = Schedule == SK_TICK_PINNED;
    extern __shared__ uint4 shared_memory[];
    auto &shared = *reinterpret_cast<TickShared<Schedule> *>(shared_memory);
    const sk_cuda_run &run = args.run;
    Timeline<Stamped> timeline;
    timeline.mark(run, SK_PHASE_START, 0);
    Barrier barrier(run, shared.barrier);
    TileWork<Schedule> work = {args, shared};
    if (threadIdx.x == CLERK) {
        shared.queue.clear();
        shared.fired = 0;
    }
    if (PINNED) {
        for (uint32_t local = threadIdx.x; local < SK_COUNT_OF(shared.kicks); local += blockDim.x)
            shared.kicks[local] = 0;
        work.load(blockIdx.x, 0);
        __syncthreads();
        work.keep_kicks(0);
        work.warm_up();
    } else {
        work.post_kicks(0);
    }
    barrier.fetch(!PINNED);
    look_up_sources(run, shared, 0);
    timeline.mark(run, SK_PHASE_LOAD, 0);

    uint32_t steps = run.steps, spike_count = 0;
    for (uint32_t step = 0;; step++) {
        if (step == steps)
            announce_steps(run, steps);
        if (PINNED)
            run_round(work, timeline, step, step == steps, spike_count);
        else
            run_tiles(work, timeline, step, step == steps, spike_count);
        if (step == steps)
            break;
        barrier.arrive();
        look_up_sources(run, shared, step + 1);
        if (PINNED)
            work.keep_kicks(step + 1);
        if (threadIdx.x == CLERK && shared.fired) {
            post_add(&run.per_step[step], shared.fired);
            shared.fired = 0;
        }
        if (barrier.wait())
            steps = step + 1;
        timeline.mark(run, SK_PHASE_BARRIER, step);
    }
    if (PINNED)
        work.store(steps);
    report_spikes(run, spike_count);
}

constexpr void (*kernels[2][2])(sk_tick_args) = {{tick<SK_TICK_PINNED, false>, tick<SK_TICK_PINNED, true>},
                                                 {tick<SK_TICK_TILED, false>, tick<SK_TICK_TILED, true>}};

size_t shared_bytes_for(sk_tick_schedule schedule, uint32_t addend_room) {
    size_t fixed =
        schedule == SK_TICK_PINNED ? sizeof(TickShared<SK_TICK_PINNED>) : sizeof(TickShared<SK_TICK_TILED>);
    return fixed + addend_room * sizeof(double);
}

} // namespace

cudaError_t sk_tick_prepare(sk_tick_schedule schedule, uint32_t shared_bytes, sk_tick_fit *fit) {
    fit->addend_room =
        (uint32_t)sk_min((shared_bytes - shared_bytes_for(schedule, 0)) / sizeof(double), MOST_ADDENDS);
    fit->blocks_per_sm = schedule == SK_TICK_PINNED ? 1 : SK_CUDA_BLOCKS_PER_SM;
    for (auto kernel : kernels[schedule]) {
        int blocks;
        if (cudaError_t code = blocks_per_sm(kernel, SK_TICK_THREADS(schedule),
                                             shared_bytes_for(schedule, fit->addend_room), &blocks))
            return code;
        fit->blocks_per_sm = min(fit->blocks_per_sm, (uint32_t)blocks);
    }
    return cudaSuccess;
}

cudaError_t sk_tick_launch(const sk_tick_args *args, sk_tick_schedule schedule, uint32_t blocks,
                           cudaStream_t stream) {
    return launch_resident(kernels[schedule][args->run.marks != nullptr], *args, blocks,
                           SK_TICK_THREADS(schedule), shared_bytes_for(schedule, args->addend_room), stream);
}
