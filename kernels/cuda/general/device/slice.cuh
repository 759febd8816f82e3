// The resident kernel's loop. `Program` is generated: its constants, what a thread holds of a neuron, and the
// choice among its routines.
#pragma once

#include "kernels/cuda/gate.cuh"
#include "kernels/cuda/general/device/draws.cuh"
#include "kernels/cuda/general/device/neurons.cuh"
#include "kernels/cuda/general/device/walks.cuh"
#include "kernels/cuda/teams.cuh"

INLINE void copy_ring(const sk_gpu_args &args, bool inward) {
    uint32_t count = args.delivery.rows * args.delivery.width / 4;
    FourWords *inner = reinterpret_cast<FourWords *>(&shared() + 1);
    FourWords *outer = reinterpret_cast<FourWords *>(args.delivery.rings) + blockIdx.x * count;
#pragma unroll 4
    for (uint32_t k = threadIdx.x; args.ring_is_shared && k < count; k += blockDim.x)
        (inward ? inner : outer)[k] = (inward ? outer : inner)[k];
}

// Copies in the run's fresh words, and clears its counts and raster.
APART void fetch_and_clear(const sk_cuda_run &run) {
    uint32_t first = blockIdx.x * blockDim.x + threadIdx.x, stride = gridDim.x * blockDim.x;
#pragma unroll 1
    for (uint32_t k = first, piece = 0; k < run.fetch.words; k += stride) {
        uint64_t word = run.fetch.from[k];
        while (piece + 1 < run.fetch.piece_count && run.fetch.pieces[piece + 1].first_word <= k)
            piece++;
        run.fetch.pieces[piece].to[k - run.fetch.pieces[piece].first_word] = word;
    }
#pragma unroll 1
    for (uint32_t k = first; run.counts_to_clear && k < run.neurons; k += stride)
        run.counts_to_clear[k] = 0;
#pragma unroll 1
    for (uint32_t k = first; run.raster && k < run.steps * run.raster_words; k += stride)
        run.raster[k] = 0;
}

INLINE Context begin_slice(const sk_gpu_args &args) {
    sk_gpu_progress progress = args.progress[blockIdx.x];
    Context c = {args, {0, progress.row}, 0, args.was_faulty};
    if (threadIdx.x % SK_GPU_TILE == 0)
        own_warp().population = {};
    if (threadIdx.x == 0) {
        sk_gpu_shared &own = shared();
        own.sent = own.queued = own.spilling = own.most_spilled = own.listed = 0;
        own.wants_stop = own.stops = own.barriers = 0;
        own.exchanged = progress;
        own.first_clock = progress.clock;
        own.marks_left = SK_CUDA_MARKS_PER_BLOCK;
        own.started = clock64();
        own.next_look = LOOK_EVERY_CYCLES / 2;
    }
    mark(c, SK_PHASE_START);
    copy_ring(args, true);
    if (args.run.fetch.words || args.run.counts_to_clear || args.run.raster) {
        fetch_and_clear(args.run);
        wait_for_all(c);
    }
    __syncthreads();
    mark(c, SK_PHASE_LOAD);
    return c;
}

INLINE void end_slice(const Context &c) {
    const sk_gpu_args &args = c.args;
    copy_ring(args, false);
    if (c.spikes)
        atomicAdd(&args.run.control->spike_count, (unsigned long long)c.spikes);
    if (args.probe_kinds >> SK_GPU_PROBE_FIXED & 1)
        sample_fixed(args, c.now.offset);
    if (threadIdx.x != 0)
        return;
    args.progress[blockIdx.x] = shared().exchanged;
    if (blockIdx.x != 0)
        return;
    args.run.control->steps_done = c.now.offset;
    if (shared().stops) {
        __threadfence();
        *args.host_fault = atomicExch(args.fault, 0ULL);
    }
}

template <typename Program> INLINE void run_actions(Context &c, uint32_t phase) {
    const sk_gpu_phase &before = c.args.phases[phase];
    const sk_gpu_action *action = c.args.actions + before.first_action,
                        *end = c.args.actions + before.end_action;
    if (action == end)
        return;
    __syncthreads();
    mark(c, SK_PHASE_UPDATE);
#pragma unroll 1
    for (; action < end; action++) {
        if (action->routine == SK_NONE) {
            wait_for_all(c);
        } else if (action->count && (action->every == 1 || c.step(c.now) % action->every == action->phase)) {
            Program::act(c, *action);
            __syncthreads();
        }
    }
    mark(c, SK_PHASE_GATHER);
}

// A warp runs one tile through as many phases as it can before it takes the next. If it has only one, the
// neurons stay in its registers for the whole slice.
template <typename Program> INLINE void run_slice(const sk_gpu_args &args) {
    constexpr uint32_t PHASES = Program::PHASES;
    if (!pass_gate(args.run))
        return;
    Context c = begin_slice(args);
    const uint32_t warps = blockDim.x / SK_GPU_TILE;
    const bool resident = args.shape.slots <= blockDim.x;
    Neuron n = {};
    typename Program::Held held = {};
    uint32_t steps = args.run.steps, phase = 0, reach = __ldg(&args.phases[0].reach);
    do {
        if (Program::ACTS)
            run_actions<Program>(c, phase);
        Span span = {c.now, phase, Program::ACTS ? 1 : min(reach, (steps - c.now.offset) * PHASES - phase)};
        uint32_t phases = Program::ACTS && !resident ? 1U << phase % 32 : ~0U;
#pragma unroll 1
        for (uint32_t tile = threadIdx.x / SK_GPU_TILE; tile_number(tile) < args.shape.tiles; tile += warps) {
            if (!resident || (c.now.offset | phase) == 0) {
                n = find_neuron(c, tile, [&] { Program::fill(c); });
                held = {};
                if (n.position != SK_NONE)
                    Program::load(c, n, held, phases);
            }
            if (n.position == SK_NONE)
                continue;
            Program::run(c, n, held, span);
            if (!resident)
                Program::store(c, n, held, phases);
        }
        reach -= span.length;
        phase += span.length;
        if (Program::ACTS && phase == PHASES)
            end_step<Program::SCATTERED>(c);
        c.now = {c.now.offset + phase / PHASES, c.now.row + phase / PHASES};
        c.now.row -= c.now.row >= args.delivery.rows ? args.delivery.rows : 0;
        if (RARELY(c.now.row >= args.delivery.rows))
            c.now.row %= args.delivery.rows;
        phase %= PHASES;
        if (reach && c.now.offset < steps)
            continue;
        auto meanwhile = [&] {
            reach = __ldg(&args.phases[phase].reach);
            if (resident && n.position != SK_NONE)
                Program::draw(c, n, held, {c.now, phase, reach});
        };
        if (exchange<Program::SENDS>(c, meanwhile))
            steps = c.now.offset + (phase != 0);
    } while (c.now.offset < steps);
    if (resident && n.position != SK_NONE)
        Program::store(c, n, held, ~0U);
    end_slice(c);
}

template <typename Program> INLINE void run_slices(const sk_cuda_teams &teams) {
    run_members(teams, shared().member, [] { run_slice<Program>(shared().member); });
}
