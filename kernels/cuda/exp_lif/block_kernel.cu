#include "kernels/cuda/blocks.cuh"
#include "kernels/cuda/exp_lif/block_trials.h"
#include "kernels/cuda/exp_lif/window.cuh"

namespace {

constexpr uint32_t THREADS = 512;
// A window with more than this would keep a block too long.
constexpr uint32_t MOST_SENDERS = 1024, MOST_PIECES = 2048;

struct Shared {
    sk_block_shared block;
    Senders<MOST_SENDERS> senders;
    uint32_t sender_count, row_count;
};

__device__ __forceinline__ const sk_lif_row *rows_of(const Workspace &workspace) {
    return reinterpret_cast<const sk_lif_row *>(workspace.rows());
}

struct BlockNeuron : PlainNeuron {
    __device__ BlockNeuron(const sk_lif &model, const Workspace &workspace, uint32_t row, uint32_t, uint32_t)
        : PlainNeuron(model, row == SK_NO_ROW ? nullptr : rows_of(workspace) + row) {}
};

// One that may also have a drive and timed events.
struct DrivenNeuron : BlockNeuron {
    sk_event_range events = {};
    uint32_t first;
    double own_bias = 0;

    __device__ DrivenNeuron(const sk_lif &model, const Workspace &workspace, uint32_t row, uint32_t step,
                            uint32_t length)
        : BlockNeuron(model, workspace, row, step, length), first(step) {
        if (row == SK_NO_ROW)
            return;
        own_bias = rows_of(workspace)[row].bias;
        events = sk_timetable_events(workspace.timetable(), row, step);
        if (has_extras() && events.next->step >= step + length)
            events.next = events.end;
    }
    __device__ double bias() const {
        return own_bias;
    }
    __device__ bool has_extras() const {
        return events.next < events.end;
    }
    __device__ void after(uint32_t step, sk_lif_cell &cell) {
        for (; has_extras() && events.next->step == first + step; events.next++)
            sk_lif_kick(&cell, events.next->amount);
    }
};

__device__ __forceinline__ sk_lif_input_steps take_input_steps(const sk_lif_block_args &args,
                                                               uint32_t place) {
    uint2 pending = __ldcg(reinterpret_cast<const uint2 *>(&args.input_steps[place]));
    if (pending.x | pending.y)
        args.input_steps[place] = {};
    return {pending.x, pending.y};
}

template <typename Sum, typename Neuron> struct Trial {
    const sk_lif_block_args &args;
    Shared &shared;
    const Workspace workspace = {args.blocks, shared.block};

    __device__ void give_rows_slots() const {
        const uint32_t *neurons = sk_timetable_neurons(workspace.timetable());
        for (uint32_t row = threadIdx.x; row < workspace.timetable()->row_count; row += THREADS) {
            args.blocks.neuron_of[workspace.first_slot() + row] = neurons[row];
            workspace.slot_of()[neurons[row]] = row + 1;
        }
        if (threadIdx.x == 0)
            shared.block.now.used_slots = workspace.timetable()->row_count;
    }

    __device__ __forceinline__ void draw(uint32_t step, uint32_t length) const {
        draw_events<1>(rows_of(workspace), args.blocks.neuron_of + workspace.first_slot(), shared.row_count,
                       shared.block.now.seed, step, length, [&](uint32_t row, uint32_t steps) {
                           post_or(&args.input_steps[workspace.first_slot() + row].events, steps);
                       });
    }

    // Returns this thread's spikes.
    __device__ __forceinline__ uint32_t update(uint32_t used, uint32_t step, uint32_t length,
                                               uint32_t next_length) const {
        uint32_t spikes = 0;
        for (uint32_t slot = threadIdx.x; slot < used; slot += THREADS) {
            uint32_t place = workspace.first_slot() + slot;
            Neuron neuron(args.model, workspace, slot < shared.row_count ? slot : SK_NO_ROW, step, length);
            sk_lif_cell cell = load_cell(args.cells, place);
            uint32_t in_flight = args.cells.in_flight[place], fired = 0;
            sk_lif_input_steps pending = take_input_steps(args, place);
            if (pending.synaptic | pending.events | cell.hold || !is_at_rest(cell) || neuron.bias() != 0 ||
                neuron.has_extras()) {
                InputSums<Sum> input(args.sums, place, pending.synaptic);
                fired = run_window(args.model, args.cells, args.sums, place, cell, input, pending, length,
                                   neuron);
            }
            if (fired)
                workspace.record(slot, step, fired);
            if (args.blocks.rates)
                workspace.smooth(slot, fired, length);
            spikes += __popc(fired);
            uint32_t due = take_due(args.model, args.cells, place, in_flight, neuron.silenced ? 0 : fired,
                                    length, next_length);
            if (due && atomicAdd(&shared.sender_count, 1) < MOST_SENDERS)
                shared.senders.push(args.wiring, Row(args.wiring, args.blocks.neuron_of[place]), due);
        }
        return spikes;
    }

    // Two threads may both take a slot for a new neuron. The loser's stays at rest, unused.
    __device__ __forceinline__ uint32_t place_of(uint32_t neuron, uint32_t known) const {
        if (known == 0) {
            uint32_t slot = atomicAdd(&shared.block.now.used_slots, 1);
            if (slot >= args.blocks.slots)
                return SK_NO_ROW;
            args.blocks.neuron_of[workspace.first_slot() + slot] = neuron;
            known = atomicCAS(&workspace.slot_of()[neuron], 0, slot + 1);
            known = known ? known : slot + 1;
        }
        return workspace.first_slot() + known - 1;
    }

    __device__ __forceinline__ void deliver() const {
        shared.senders.template deliver<Sum>(
            args.wiring, args.sums, [&](uint32_t neuron) { return __ldcg(&workspace.slot_of()[neuron]); },
            [&](uint32_t neuron, uint32_t known, uint32_t steps) {
                uint32_t place = place_of(neuron, known);
                if (place != SK_NO_ROW)
                    post_or(&args.input_steps[place].synaptic, steps);
                return place;
            });
    }

    // Runs until the trial ends, outgrows the workspace or has half filled its log, or the slice is over. A
    // window ends at a turning point.
    __device__ __forceinline__ void run() const {
        const sk_workspace &now = shared.block.now;
        uint32_t step = now.step, point = now.next_point, until = workspace.points()[point].step;
        uint32_t length = window_length(args.model, until - step);
        uint64_t spikes = 0;
        bool fits = true, pauses = false;
        draw(step, length); // posting a window's events again changes nothing
        __syncthreads();
        while (length && !pauses) {
            uint32_t used = now.used_slots;
            if (!(fits = used <= args.blocks.slots))
                break;
            bool turns = step + length == until && until < args.blocks.steps;
            if (turns)
                until = workspace.points()[++point].step;
            uint32_t next_length = window_length(args.model, until - step - length);
            spikes += update(used, step, length, next_length);
            step += length;
            length = next_length;
            __syncthreads();
            uint32_t logged = now.logged;
            if (!(fits = shared.sender_count <= MOST_SENDERS &&
                         shared.senders.queue.pieces() <= MOST_PIECES && logged <= SK_BLOCK_LOG))
                break;
            deliver();
            if (turns) {
                workspace.turn(point - 1);
                __syncthreads();
            }
            draw(step, length);
            pauses = __syncthreads_or(threadIdx.x == THREADS / 2 && workspace.time_is_up()) ||
                     logged >= SK_BLOCK_LOG / 2;
            if (threadIdx.x == 0) {
                shared.senders.queue.clear();
                shared.sender_count = 0;
            }
            __syncthreads();
        }
        spikes = butterfly_sum(spikes);
        workspace.note_progress(place_in_warp() == 0 ? spikes : 0, step, point,
                                !fits || now.used_slots > args.blocks.slots);
    }

    __device__ void clear(uint32_t used) const {
        for (uint32_t slot = threadIdx.x; slot < used; slot += THREADS) {
            uint32_t place = workspace.first_slot() + slot;
            args.cells.u[place] = args.cells.g[place] = 0;
            args.cells.hold[place] = 0;
            for (uint32_t word = 0; word < args.model.flight_words; word++)
                args.cells.in_flight[(size_t)word * args.cells.stride + place] = 0;
            InputSums<Sum>::clear(args.sums, place, take_input_steps(args, place).synaptic);
        }
    }
};

template <typename Sum, typename Neuron>
__global__ void __launch_bounds__(THREADS, 2)
    run_block_trials(const __grid_constant__ sk_lif_block_args args) {
    __shared__ Shared shared;
    const Trial<Sum, Neuron> trial = {args, shared};
    const sk_block_order order = args.blocks.orders[blockIdx.x];
    trial.workspace.open(order);
    if (order.timetable)
        trial.give_rows_slots();
    if (threadIdx.x == 0) {
        shared.senders.queue.clear();
        shared.sender_count = 0;
        shared.row_count = trial.workspace.timetable()->row_count;
    }
    __syncthreads();
    if (!shared.block.is_too_late)
        trial.run();
    uint32_t used = min(shared.block.now.used_slots, args.blocks.slots);
    if (trial.workspace.has_ended())
        trial.clear(used);
    trial.workspace.close(used);
}

// Sums of 64 bits are rare enough to need only the last.
constexpr void (*kernels[])(sk_lif_block_args) = {run_block_trials<int32_t, BlockNeuron>,
                                                  run_block_trials<int32_t, DrivenNeuron>,
                                                  run_block_trials<int64_t, DrivenNeuron>};

} // namespace

cudaError_t sk_lif_block_prepare(bool wide, uint32_t *most) {
    int blocks = 0;
    cudaError_t code = blocks_per_sm(kernels[wide ? 2 : 0], THREADS, 0, &blocks);
    *most = blocks;
    return code;
}

cudaError_t sk_lif_block_launch(const sk_lif_block_args *args, bool has_drives_or_events, uint32_t orders,
                                cudaStream_t stream) {
    kernels[args->wiring.wide ? 2 : has_drives_or_events]<<<orders, THREADS, 0, stream>>>(*args);
    return cudaGetLastError();
}
