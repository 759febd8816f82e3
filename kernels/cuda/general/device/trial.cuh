// The loop of a block trial. `Program` is generated, as for slice.cuh.
#pragma once

#include "kernels/cuda/general/device/draws.cuh"
#include "kernels/cuda/general/device/trial_delivery.cuh"

constexpr uint32_t TILES_SURVEYED_AT_ONCE = 512;

// The same in every thread.
struct Cursor {
    Moment at;
    uint32_t phase, point, until; // the next turning point, and its step
    uint32_t surveyed_populations, surveyed_tiles;
};

INLINE uint32_t tiles_for(uint32_t count) {
    return (count + SK_GPU_TILE - 1) / SK_GPU_TILE;
}

INLINE void open_trial(Context &c, const sk_block_order &order) {
    const sk_trial_args &args = c.args;
    c.workspace().open(order);
    uint32_t *words = reinterpret_cast<uint32_t *>(&shared().progress);
    for (uint32_t k = threadIdx.x; k < sizeof(sk_trial_progress) / sizeof *words; k += blockDim.x)
        words[k] =
            order.timetable ? 0 : reinterpret_cast<const uint32_t *>(args.progress + order.workspace)[k];
    if (threadIdx.x < args.population_count)
        shared().populations[threadIdx.x] = args.populations[threadIdx.x];
    if (threadIdx.x < args.sum_count)
        shared().sums[threadIdx.x] = args.sums[threadIdx.x];
    if (threadIdx.x % SK_GPU_TILE == 0)
        own_warp().population = {};
    if (threadIdx.x == 0) {
        shared().ring = args.rings + (uint64_t)order.workspace * args.rows * args.width;
        shared().queued[0] = shared().dealt[0] = 0;
    }
    __syncthreads();
}

INLINE void close_trial(const Context &c, const Cursor &cursor, bool is_evicted) {
    sk_trial_progress &progress = shared().progress;
    if (threadIdx.x == 0) {
        progress.surveyed_populations = cursor.surveyed_populations;
        progress.surveyed_tiles = cursor.surveyed_tiles;
        progress.phase = cursor.phase;
        progress.row = cursor.at.row;
    }
    c.workspace().note_progress(c.spikes, cursor.at.offset, cursor.point, is_evicted);
    uint32_t *words = reinterpret_cast<uint32_t *>(c.args.progress + shared().block.workspace), end_slot = 0;
    for (uint32_t k = threadIdx.x; k < sizeof progress / sizeof *words; k += blockDim.x)
        words[k] = reinterpret_cast<const uint32_t *>(&progress)[k];
    for (uint32_t number = 0; number < c.args.population_count; number++)
        if (const sk_trial_population &each = shared().populations[number]; progress.used[number])
            end_slot = each.first_slot + min(progress.used[number], each.room);
    move_ring(c, false, c.workspace().has_ended());
    if (c.workspace().has_ended())
        clear_trial(c);
    c.workspace().close(end_slot);
}

// It ends where events are needed, where inputs change, and before it takes too long.
template <uint32_t Phases> INLINE Span next_window(const Context &c, const Cursor &cursor) {
    uint32_t tiles = 1;
    for (uint32_t number = 0; number < c.args.population_count; number++)
        tiles += tiles_for(shared().progress.used[number]);
    const uint32_t longest =
        min(c.args.most_tile_steps / tiles + 1, 31U) * Phases - (cursor.phase + 1) % Phases;
    const uint32_t left = min(cursor.until - cursor.at.offset, 32U) * Phases - cursor.phase;
    return {cursor.at, cursor.phase, min(__ldg(&c.args.phases[cursor.phase].reach), min(longest, left))};
}

// The whole warp calls it.
template <typename Program> INLINE void take_up(Context &c, const sk_gpu_population &population) {
    if (own_warp().population.count && own_warp().population.first_tile == population.first_tile)
        return;
    __syncwarp();
    if (threadIdx.x % SK_GPU_TILE == 0) {
        own_warp().population = population;
        Program::fill(c);
    }
    __syncwarp();
}

template <uint32_t Phases>
INLINE Neuron neuron_in_slot(const Context &c, const sk_trial_population &population, uint32_t slot,
                             Span span) {
    const sk_trial_slot own = c.slot(slot);
    const uint32_t end = span.phase + span.length, steps = (end + Phases - 1) / Phases;
    Neuron n = {own.position, slot, own.row};
    n.is_fresh = !own.has_run;
    n.arrivals = find_arrivals(c, population, slot, flags_arrivals(c, population) ? own.arrivals : ~0U,
                               span.at, steps);
    uint64_t ended = ((1ULL << end / Phases) - 1) << span.at.offset % 32;
    if (uint32_t left = own.arrivals & ~(uint32_t)(ended | ended >> 32); left != own.arrivals)
        c.slot(slot).arrivals = left;
    if (n.is_fresh)
        c.slot(slot).has_run = true;
    if (RARELY(n.row != SK_NO_ROW)) {
        sk_event_range due = sk_timetable_events(c.workspace().timetable(), n.row, span.at.offset);
        n.has_events = due.next < due.end && due.next->step < span.at.offset + steps;
    }
    return n;
}

INLINE uint32_t row_of(const Context &c, uint32_t neuron) {
    const sk_timetable *timetable = c.workspace().timetable();
    return sk_place_among(sk_timetable_neurons(timetable), timetable->row_count, neuron);
}

// Runs the span for element k of a population's slots. In a survey, k is a position, and the neuron gets a
// slot unless it is at rest: with no input, no phase changes it or gives it an event. The routine is called
// in one place, to be compiled once.
template <typename Program>
INLINE void visit(Context &c, uint32_t number, uint32_t k, bool fills_warp, Span span) {
    const sk_trial_population &population = shared().populations[number];
    Neuron n = {k, 0, SK_NO_ROW, 0, true};
    if (!c.surveys)
        n = neuron_in_slot<Program::PHASES>(c, population, population.first_slot + k, span);
    n.fills_warp = fills_warp;
    typename Program::Held held = {};
    Program::load(c, n, held, ~0U);
#pragma unroll 1
    do {
        Program::run(c, n, held, span);
        if (c.surveys)
            Program::compare(c, n, held);
    } while (c.surveys && ++span.phase < Program::PHASES);
    c.evicts |= n.is_unfit;
    if (!c.surveys)
        Program::store(c, n, held, ~0U);
    else if (uint32_t row = row_of(c, index_of(n)); n.moves || row != SK_NO_ROW)
        take_slot(c, number, k, row);
}

INLINE void give_all_slots(const Context &c, uint32_t number) {
    const sk_trial_population &population = shared().populations[number];
    for (uint32_t position = threadIdx.x; position < population.given.count; position += blockDim.x) {
        uint32_t neuron = neuron_at(population.given, position), slot = population.first_slot + position;
        fill_slot(c, slot, neuron, position, row_of(c, neuron));
        c.workspace().slot_of()[neuron] = slot + 1;
    }
    if (threadIdx.x == 0)
        shared().progress.used[number] = population.given.count;
}

// Some tiles take far longer than others, so a warp asks for its next when it is free.
INLINE uint32_t deal_tile(const Context &c) {
    uint32_t dealt = threadIdx.x % SK_GPU_TILE ? 0 : atomicAdd(&shared().dealt[c.parity], 1U);
    return blockDim.x / SK_GPU_TILE + __shfl_sync(~0U, dealt, 0);
}

// They are numbered across the populations.
template <typename Program> INLINE void visit_tiles(Context &c, const Cursor &cursor, Span span) {
    const uint32_t lane = threadIdx.x % SK_GPU_TILE;
    uint32_t number = c.surveys ? cursor.surveyed_populations : 0, first_tile = 0 - cursor.surveyed_tiles;
    uint32_t tile = threadIdx.x / SK_GPU_TILE - first_tile;
#pragma unroll 1
    do {
        const sk_gpu_population &population = shared().populations[number].given;
        uint32_t count =
            c.surveys ? min(population.count, (cursor.surveyed_tiles + TILES_SURVEYED_AT_ONCE) * SK_GPU_TILE)
                      : shared().progress.used[number];
#pragma unroll 1
        for (; tile < tiles_for(count); tile = deal_tile(c) - first_tile) {
            take_up<Program>(c, population);
            if (tile * SK_GPU_TILE + lane < count)
                visit<Program>(c, number, tile * SK_GPU_TILE + lane, (tile + 1) * SK_GPU_TILE <= count, span);
            __syncwarp();
        }
        tile -= tiles_for(count);
        first_tile += tiles_for(count);
    } while (!c.surveys && ++number < c.args.population_count);
}

INLINE void pass_survey(Cursor &cursor) {
    const sk_trial_population &population = shared().populations[cursor.surveyed_populations];
    cursor.surveyed_tiles += TILES_SURVEYED_AT_ONCE;
    if (population.is_sparse && cursor.surveyed_tiles < tiles_for(population.given.count))
        return;
    cursor.surveyed_tiles = 0;
    cursor.surveyed_populations++;
}

template <uint32_t Phases> INLINE void pass_window(const Context &c, Cursor &cursor, Span span) {
    uint32_t steps = (span.phase + span.length) / Phases;
    cursor.at = {span.at.offset + steps, (span.at.row + steps) % c.args.rows};
    cursor.phase = (span.phase + span.length) % Phases;
    if (cursor.at.offset < cursor.until || cursor.until == c.args.blocks.steps)
        return;
    c.workspace().turn(cursor.point);
    cursor.until = c.workspace().points()[++cursor.point].step;
}

template <typename Program> INLINE void run_trial(const sk_trial_args &args) {
    Context c = {args};
    const sk_block_order order = args.blocks.orders[blockIdx.y];
    open_trial(c, order);
    const sk_workspace &now = shared().block.now;
    const sk_trial_progress &progress = shared().progress;
    Cursor cursor = {{now.step, progress.row},
                     progress.phase,
                     now.next_point,
                     c.workspace().points()[now.next_point].step,
                     progress.surveyed_populations,
                     progress.surveyed_tiles};
    for (uint32_t sum = 0; order.timetable && sum < args.sum_count; sum++)
        choose_unit(c, sum);
    bool is_evicted = __syncthreads_or(c.evicts || args.unfit[order.workspace]);
    move_ring(c, true, false);
    __syncthreads();
    for (bool pauses = shared().block.is_too_late;
         !pauses && !is_evicted && cursor.at.offset < args.blocks.steps;) {
        const bool has_begun = cursor.surveyed_populations == args.population_count;
        c.surveys = SK_TRIAL_IS_SPARSE && !has_begun;
        const Span span = has_begun ? next_window<Program::PHASES>(c, cursor) : Span{{}, 0, 1};
        if (!has_begun && !(c.surveys && shared().populations[cursor.surveyed_populations].is_sparse))
            give_all_slots(c, cursor.surveyed_populations);
        else
            visit_tiles<Program>(c, cursor, span);
        if ((is_evicted = __syncthreads_or(c.evicts || now.logged > SK_BLOCK_LOG)))
            break;
        if (!has_begun) {
            pass_survey(cursor);
        } else {
            c.ring_is_shared() ? deliver<true>(c, span.at) : deliver<false>(c, span.at);
            pass_window<Program::PHASES>(c, cursor, span);
        }
        c.parity ^= 1;
        if (threadIdx.x == 0)
            shared().queued[c.parity] = shared().dealt[c.parity] = 0;
        bool is_last = threadIdx.x == blockDim.x - 1;
        if (__syncthreads_or(c.evicts ||
                             (is_last && (now.logged >= SK_BLOCK_LOG / 2 || c.workspace().time_is_up())))) {
            is_evicted = __syncthreads_or(c.evicts);
            pauses = true;
        }
    }
    close_trial(c, cursor, is_evicted);
}
