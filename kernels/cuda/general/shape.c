/* Nothing here changes a result. The guesses are in cycles of one SM. */
#include <stdlib.h>

#include "kernels/cuda/general/layout.h"

#define ONE_BLOCK_CYCLES 1500 /* a shorter step would lose more by exchanges than it gained */
#define LEAST_BLOCK_CYCLES 100
#define FEWEST_THREADS 256
#define EDGES_WORTH_A_THREAD 512
#define STEPS_PER_EVENT 500
#define LONGEST_WINDOW 31       /* steps between exchanges, which are also the chances to stop */
#define WINDOW_CYCLES 200000    /* likewise */
#define MOST_SPILLED (1U << 23) /* entries, unless one step needs more */
#define MOST_ENTRY_BITS 30

static uint64_t expected_edges(const sk_instance *instance, uint32_t projection) {
    const sk_rule *rule = &instance->program->projections[projection].rule;
    double share = rule->kind == SK_WIRE_EXPRESSION ? 0.1 : rule->probability;
    return sk_rule_counts_ahead(rule)    ? rule->edges
           : rule->kind == SK_WIRE_GRAPH ? instance->network->graph->wiring.edges
                                         : (uint64_t)(share * rule->sources.count * rule->targets.count);
}

static uint64_t guess_cycles(const sk_instance *instance, const sk_stage *stage, uint64_t *edges) {
    uint64_t cost = 10;
    for (uint32_t k = 0; k < stage->block.count; k++)
        cost += sk_cost_of(stage->block.code[k].op);
    if (stage->order == SK_SERIAL)
        return 0;
    if (!sk_is_over_edges(stage))
        return sk_ceil_div(instance->program->populations[stage->population].count, SK_GPU_TILE) *
               (stage->over == SK_OVER_ALL ? cost : 4) / 2;
    uint64_t count = expected_edges(instance, stage->projection);
    *edges += stage->over == SK_OVER_ALL ? count * STEPS_PER_EVENT : count;
    return count * (stage->order == SK_SUMMED ? 1 : 4 + cost / 64) /
           (sk_is_triggered(stage) ? STEPS_PER_EVENT : 1);
}

void sk_gpu_choose_shape(const sk_instance *instance) {
    const sk_program *program = instance->program;
    const sk_cuda_device *card = sk_cuda_device_of(instance->network->graph->device);
    sk_gpu_layout *layout = instance->own;
    sk_gpu_shape *shape = &layout->args.shape;
    for (uint32_t k = 0; k < program->population_count; k++) {
        layout->first_tiles[k] = shape->tiles;
        shape->tiles += (uint32_t)sk_ceil_div(program->populations[k].count, SK_GPU_TILE);
    }
    uint64_t cycles = 10 * (uint64_t)shape->tiles, edges = 0;
    for (uint32_t k = 0; k < program->stage_count; k++)
        cycles += guess_cycles(instance, &program->stages[k], &edges);
    uint64_t wanted = card->forced_blocks         ? card->forced_blocks
                      : cycles > ONE_BLOCK_CYCLES ? cycles / LEAST_BLOCK_CYCLES
                                                  : 1;
    shape->blocks =
        (uint32_t)sk_max(sk_min(sk_min(wanted, shape->tiles), sk_min(card->sms, SK_GPU_MOST_BLOCKS)), 1);
    shape->slots = (uint32_t)sk_ceil_div(shape->tiles, shape->blocks) * SK_GPU_TILE;
    shape->senders = layout->schedule.channel_count * shape->slots;
    uint64_t threads = sk_max(shape->slots, sk_round_up(edges / shape->blocks / EDGES_WORTH_A_THREAD, 32));
    if (shape->slots > SK_GPU_MOST_THREADS) /* so that the warps take equal numbers of tiles */
        threads = sk_round_up(sk_ceil_div(shape->slots, sk_ceil_div(shape->slots, SK_GPU_MOST_THREADS)), 32);
    layout->threads = card->forced_warps
                          ? card->forced_warps * 32
                          : (uint32_t)sk_min(sk_max(threads, FEWEST_THREADS), SK_GPU_MOST_THREADS);
    layout->threads = (uint32_t)sk_max(layout->threads, sk_round_up(shape->blocks, 32)); /* one polls each */
    layout->step_cycles = cycles / shape->blocks + 1;
}

static uint32_t bits_for(uint64_t greatest) {
    return greatest ? 64 - (uint32_t)__builtin_clzll(greatest) : 0;
}

/* An exchange must come before the first phase that needs an event sent since the last. Returns the greatest
 * reach. */
static uint32_t find_reaches(const sk_instance *instance, uint64_t window, sk_gpu_phase *phases) {
    const sk_program *program = instance->program;
    const sk_gpu_layout *layout = instance->own;
    const uint32_t count = layout->schedule.phase_count, *phase_of = layout->schedule.stage_phases;
    for (uint32_t k = 0; k < count; k++) /* the quiet loop wants the next to begin with a last phase */
        phases[k].reach = (uint32_t)window * count - (layout->schedule.action_count ? 0 : (k + 1) % count);
    for (uint32_t k = 0; k < program->stage_count; k++) {
        const sk_stage *stage = &program->stages[k];
        if (!sk_takes_delivery(stage) || !layout->stages[k].count ||
            program->events[stage->event].stage == SK_NONE)
            continue;
        uint32_t sent_in = phase_of[program->events[stage->event].stage];
        uint64_t until_needed = (uint64_t)layout->stages[k].ages.least * count + phase_of[k] - sent_in;
        phases[sent_in].reach = (uint32_t)sk_min(phases[sent_in].reach, until_needed);
    }
    uint32_t greatest = 0;
    for (uint32_t k = 2 * count; k-- > 0;) {
        uint32_t *reach = &phases[k % count].reach;
        *reach = (uint32_t)sk_min(*reach, 1 + phases[(k + 1) % count].reach);
        greatest = k < count ? (uint32_t)sk_max(greatest, *reach) : 0;
    }
    return greatest;
}

sk_status sk_gpu_plan_exchanges(const sk_instance *instance, sk_error *error) {
    sk_gpu_layout *layout = instance->own;
    sk_gpu_args *args = &layout->args;
    const sk_schedule *schedule = &layout->schedule;
    const uint32_t blocks = args->shape.blocks, senders = args->delivery.starts ? args->shape.senders : 0;
    uint64_t window = sk_min(LONGEST_WINDOW, WINDOW_CYCLES / layout->step_cycles);
    window = sk_max(sk_min(window, MOST_SPILLED / ((uint64_t)senders * blocks + 1)), 1);
    window = sk_ceil_div(find_reaches(instance, window, schedule->phases), schedule->phase_count);
    sk_gpu_exchange *exchange = &args->exchange;
    exchange->sender_bits = bits_for(sk_max(senders, 1) - 1);
    exchange->entry_bits = exchange->sender_bits + bits_for(window);
    if (exchange->entry_bits > MOST_ENTRY_BITS)
        return sk_fail(error, SK_LIMIT, "the network has too many neurons and events for this GPU");
    exchange->direct =
        blocks == 1 ? SK_GPU_OUTBOX
                    : (uint32_t)sk_min((SK_GPU_WORD_BITS - 1) / exchange->entry_bits - 1, SK_GPU_MOST_INLINE);
    exchange->spill_room = (uint32_t)window * senders;
    SK_TRY(SK_POOL_TAKE(&layout->prepared, exchange->inboxes, 2 * blocks * blocks, error));
    SK_TRY(
        SK_POOL_TAKE(&layout->prepared, exchange->spills, (size_t)2 * blocks * exchange->spill_room, error));
    SK_TRY(SK_GPU_UPLOAD(&layout->prepared, args->phases, schedule->phases, schedule->phase_count, error));
    sk_gpu_progress progress[SK_GPU_MOST_BLOCKS];
    for (uint32_t k = 0; k < blocks; k++)
        progress[k] = (sk_gpu_progress){.round = 2}; /* the first whose words differ from zeros */
    return SK_GPU_UPLOAD(&layout->prepared, args->progress, progress, blocks, error);
}
