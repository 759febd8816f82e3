// Many ticks in one launch, on either schedule. Round r takes in the spikes of step r - 1 and runs step r.
#include "kernels/cuda/teams.cuh"
#include "kernels/cuda/tick/tile.cuh"

namespace {

constexpr uint32_t MOST_ADDENDS = 4096;   // more would take from the L1 cache that holds the graph
constexpr uint32_t FEWEST_ADDENDS = 1024; // for each of two blocks; with fewer, one block takes the SM

template <typename Shared>
__device__ __forceinline__ void look_up_inputs(const sk_cuda_run &run, Shared &shared, uint32_t step) {
    if (uint32_t input = blockDim.x - 1 - threadIdx.x; input < run.inputs.count)
        shared.values_at[input] = sk_input_values_at(&run.inputs.headers[input], run.first_step + step);
}

// Ends with the block synchronised.
template <typename Work, typename Marks>
__device__ __forceinline__ void run_round(Work &work, Marks &timeline, uint32_t step, bool is_last,
                                          bool is_last_tile, uint32_t &spike_count) {
    const sk_cuda_run &run = work.args.run;
    uint2 bits = step > 0 ? work.load_bits(step - 1, 0) : uint2{};
    if (!Work::PINNED)
        work.load_for_receiving();
    if (step > 0)
        work.receive(step - 1, bits);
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
    if (!is_last_tile && work.shared.queue.rows() <= FEW_ROWS)
        return;
    work.deliver(step);
    __syncthreads();
    timeline.mark(run, SK_PHASE_DELIVER, step);
    if (threadIdx.x == HELPER_THREAD)
        work.shared.queue.clear();
}

template <typename Work, typename Marks>
__device__ __forceinline__ void run_tiles(Work &work, Marks &timeline, uint32_t step, bool is_last,
                                          uint32_t &spike_count) {
    for (uint32_t tile = work.shared.first_tile; tile < work.shared.end_tile; tile++) {
        work.tile = work.args.tiles[tile];
        if (!is_last)
            work.shared.kick_list.count(work.args, step, work.range(), work.shared.kicks);
        run_round(work, timeline, step, is_last, tile + 1 == work.shared.end_tile, spike_count);
        work.store(!is_last);
    }
}

// Tiles are cut to take equally long, so blocks share them out by number, in order.
template <typename Shared>
__device__ __forceinline__ void choose_tiles(const sk_tick_args &args, Shared &shared) {
    shared.first_tile = blockIdx.x * args.tile_count / gridDim.x;
    shared.end_tile = (blockIdx.x + 1) * args.tile_count / gridDim.x;
    const sk_tick_tile &first = args.tiles[shared.first_tile], &last = args.tiles[shared.end_tile - 1];
    shared.own = {first.first_neuron, last.first_neuron + last.neurons - first.first_neuron};
}

template <typename Work> __device__ __forceinline__ void keep_kicks(Work &work, uint32_t step) {
    if (Work::PINNED)
        count_kicks(work.args, step, work.range(), work.shared.kicks);
    else
        work.shared.kick_list.draw(work.args, step, work.shared.own);
}

template <sk_tick_schedule Schedule, bool Stamped>
__device__ __forceinline__ void run_slice(const sk_tick_args &args) {
    constexpr bool PINNED = Schedule != SK_TICK_TILED;
    extern __shared__ uint4 shared_memory[];
    auto &shared = *reinterpret_cast<TickShared<Schedule> *>(shared_memory);
    const sk_cuda_run &run = args.run;
    Timeline<Stamped> timeline;
    timeline.mark(run, SK_PHASE_START, 0);
    Barrier barrier(run, shared.barrier);
    TileWork<Schedule> work = {args, shared};
    if (threadIdx.x == HELPER_THREAD) {
        shared.queue.clear();
        shared.fired = shared.kick_list.lengths[0] = 0;
        if (!PINNED)
            choose_tiles(args, shared);
    }
    for (uint32_t local = threadIdx.x; local < SK_COUNT_OF(shared.kicks); local += blockDim.x)
        shared.kicks[local] = 0;
    if (PINNED) {
        work.tile = args.tiles[blockIdx.x];
        work.load_for_receiving();
        work.load_for_sweeping();
    }
    __syncthreads();
    keep_kicks(work, 0);
    if (PINNED)
        work.warm_up();
    else
        __syncthreads();
    if (!barrier.begin())
        return;
    look_up_inputs(run, shared, 0);
    timeline.mark(run, SK_PHASE_LOAD, 0);

    uint32_t steps = run.steps, spike_count = 0;
    for (uint32_t step = 0;; step++) {
        if (step == steps)
            announce_steps(run, steps);
        if (PINNED)
            run_round(work, timeline, step, step == steps, true, spike_count);
        else
            run_tiles(work, timeline, step, step == steps, spike_count);
        if (step == steps)
            break;
        barrier.arrive();
        look_up_inputs(run, shared, step + 1);
        keep_kicks(work, step + 1);
        if (threadIdx.x == HELPER_THREAD && shared.fired) {
            post_add(&run.per_step[step], shared.fired);
            shared.fired = 0;
        }
        if (barrier.wait())
            steps = step + 1;
        timeline.mark(run, SK_PHASE_BARRIER, step);
    }
    if (PINNED)
        work.store(true);
    report_spikes(run, spike_count);
}

#define BOUNDS(schedule) \
    __launch_bounds__(SK_TICK_THREADS(schedule), (schedule) != SK_TICK_TILED ? 1 : SK_CUDA_BLOCKS_PER_SM)

template <sk_tick_schedule Schedule, bool Stamped>
__global__ void BOUNDS(Schedule) tick(const __grid_constant__ sk_tick_args args) {
    run_slice<Schedule, Stamped>(args);
}

template <sk_tick_schedule Schedule>
__global__ void BOUNDS(Schedule) tick_teams(const __grid_constant__ sk_cuda_teams teams) {
    __shared__ sk_tick_args args;
    run_members(teams, args, [&] { run_slice<Schedule, false>(args); });
}

struct Variant {
    void (*kernels[2])(sk_tick_args); // without and with the timeline
    void (*team_kernel)(sk_cuda_teams);
    size_t shared_bytes; // beside the addends
};

template <sk_tick_schedule Schedule>
constexpr Variant variant = {
    {tick<Schedule, false>, tick<Schedule, true>}, tick_teams<Schedule>, sizeof(TickShared<Schedule>)};

constexpr Variant variants[] = {variant<SK_TICK_PINNED>, variant<SK_TICK_PINNED_WIDE>,
                                variant<SK_TICK_TILED>};

size_t shared_bytes_for(sk_tick_schedule schedule, uint32_t addend_room) {
    return variants[schedule].shared_bytes + addend_room * sizeof(double);
}

uint32_t addend_room_for(sk_tick_schedule schedule, const sk_cuda_device *card, uint32_t blocks_per_sm) {
    size_t share =
        sk_min(card->sm_shared_bytes / blocks_per_sm - card->reserved_shared_bytes, card->shared_bytes);
    size_t spare =
        share - sk_min(share, variants[schedule].shared_bytes + sk_round_up(sizeof(sk_tick_args), 128));
    return (uint32_t)sk_min(spare / sizeof(double), MOST_ADDENDS);
}

} // namespace

cudaError_t sk_tick_prepare(sk_tick_schedule schedule, const sk_cuda_device *card, sk_tick_fit *fit) {
    bool two_fit = addend_room_for(schedule, card, SK_CUDA_BLOCKS_PER_SM) >= FEWEST_ADDENDS;
    fit->blocks_per_sm = schedule == SK_TICK_TILED && two_fit ? SK_CUDA_BLOCKS_PER_SM : 1;
    fit->addend_room = addend_room_for(schedule, card, fit->blocks_per_sm);
    const Variant &own = variants[schedule];
    for (void *kernel : {(void *)own.kernels[0], (void *)own.kernels[1], (void *)own.team_kernel}) {
        int blocks;
        if (cudaError_t code = blocks_per_sm(kernel, SK_TICK_THREADS(schedule),
                                             shared_bytes_for(schedule, fit->addend_room), &blocks))
            return code;
        fit->blocks_per_sm = min(fit->blocks_per_sm, (uint32_t)blocks);
    }
    return cudaSuccess;
}

sk_cuda_kernel sk_tick_kernel(const sk_tick_args *args, sk_tick_schedule schedule, bool for_teams,
                              uint32_t blocks) {
    const Variant &own = variants[schedule];
    return sk_cuda_kernel_of(
        for_teams ? (void *)own.team_kernel : (void *)own.kernels[args->run.marks != nullptr], blocks,
        SK_TICK_THREADS(schedule), shared_bytes_for(schedule, args->addend_room));
}
