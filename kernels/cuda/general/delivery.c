/* From the wiring to the records, in two passes that hold one projection at a time. The first measures and
 * counts, and the second writes. */
#include <inttypes.h>
#include <stdlib.h>

#include "kernels/cuda/general/layout.h"

#define MOST_RECORDS (UINT64_C(3) << 30)
#define MOST_CELLS (UINT64_C(1) << 30) /* of a block's ring */
#define MOST_MARK_WORDS (UINT64_C(1) << 27)

typedef struct {
    sk_instance *instance;
    sk_gpu_layout *layout;
    sk_pool scratch;
    struct {
        sk_amounts amounts;
        uint32_t *in_degrees;
    } * sums;
    uint32_t *cells; /* by population: how many each neuron has in a row of the ring */
    uint64_t records, serial_work;
} builder;

typedef sk_status stage_work(builder *b, uint32_t index, sk_error *error);

static uint32_t records_per_edge(const sk_stage *stage) {
    return stage->order == SK_SUMMED ? stage->term_count : sk_takes_delivery(stage);
}

sk_gpu_route sk_gpu_route_of(const sk_instance *instance, uint32_t stage_index) {
    const sk_gpu_layout *layout = instance->own;
    const sk_stage *stage = &instance->program->stages[stage_index];
    const sk_edges *edges = &instance->edges[stage->projection];
    const sk_gpu_action *action = &layout->stages[stage_index];
    bool from_source = stage->over == SK_OVER_SOURCE_EVENT;
    sk_gpu_route route = {layout->args.shape,
                          sk_gpu_source_of(instance, stage->event),
                          layout->first_tiles[sk_owners_of(instance->program, stage)],
                          edges->count,
                          from_source ? edges->i : edges->j,
                          from_source ? edges->j : edges->i,
                          action->ages};
    if (action->ages.least < action->ages.most)
        route.ages.delays = sk_gpu_array_of(instance, stage->delay_field);
    return route;
}

/* ---- The first pass ---- */

static sk_status measure_trigger(builder *b, uint32_t index, sk_error *error) {
    const sk_stage *stage = &b->instance->program->stages[index];
    sk_gpu_action *action = &b->layout->stages[index];
    sk_gpu_args *args = &b->layout->args;
    int64_t least = 0, most = 0;
    if (stage->delay_field != SK_NONE)
        SK_TRY(sk_gpu_measure_delays(b->instance, stage->delay_field, &least, &most, error));
    SK_TRY(sk_instance_note_delays(b->instance, index, least, most, error));
    action->ages = (sk_gpu_ages){{0}, stage->lag, (uint32_t)least + stage->lag, (uint32_t)most + stage->lag};
    sk_gpu_route route = sk_gpu_route_of(b->instance, index);
    action->ages = route.ages;
    action->source = route.source;
    action->senders = route.senders;
    if (!records_per_edge(stage))
        return SK_OK;
    if ((b->records += (uint64_t)route.count * records_per_edge(stage)) > MOST_RECORDS)
        return sk_fail(error, SK_LIMIT, "on a GPU, events may trigger %" PRIu64 " statements or edges in all",
                       MOST_RECORDS);
    args->delivery.rows = (uint32_t)sk_max(args->delivery.rows, route.ages.most + 1);
    if (!args->delivery.starts)
        SK_TRY(SK_POOL_TAKE(&b->layout->prepared, args->delivery.starts,
                            (size_t)route.shape.blocks * route.shape.senders * route.shape.blocks + 8,
                            error));
    return sk_gpu_count_records(b->instance, &route, records_per_edge(stage), &args->delivery, error);
}

static sk_status measure_terms(builder *b, const sk_stage *stage, sk_error *error) {
    const sk_program *program = b->instance->program;
    for (uint32_t k = stage->first_term; k < stage->first_term + stage->term_count; k++) {
        uint32_t sum = program->terms[k].sum;
        if (!b->sums[sum].in_degrees)
            SK_TRY(SK_POOL_TAKE(&b->scratch, b->sums[sum].in_degrees,
                                program->populations[program->sums[sum].population].count, error));
        SK_TRY(sk_gpu_measure_term(b->instance, &program->terms[k], b->sums[sum].in_degrees,
                                   &b->sums[sum].amounts, error));
    }
    return SK_OK;
}

static sk_status add_serial_work(builder *b, const sk_stage *stage, uint64_t elements, sk_error *error) {
    if ((b->serial_work += elements * stage->block.count) <= SK_GPU_MAX_SERIAL)
        return SK_OK;
    return sk_fail(error, SK_LIMIT,
                   "%.100s: its order leaves one thread %" PRIu64
                   " operations in a step, over a GPU's limit of %" PRIu64,
                   stage->title, b->serial_work, SK_GPU_MAX_SERIAL);
}

static sk_status measure(builder *b, uint32_t index, sk_error *error) {
    const sk_stage *stage = &b->instance->program->stages[index];
    const sk_edges *edges = &b->instance->edges[stage->projection];
    sk_gpu_action *action = &b->layout->stages[index];
    if (!(action->count = edges->count))
        return SK_OK;
    if (sk_is_triggered(stage))
        SK_TRY(measure_trigger(b, index, error));
    if (stage->order == SK_SUMMED)
        return measure_terms(b, stage, error);
    bool *is_held = &b->layout->projections[stage->projection].is_held;
    if (!*is_held)
        SK_TRY(sk_instance_hold(b->instance, stage->projection, error));
    *is_held = true;
    action->i = edges->i;
    action->j = edges->j;
    if (stage->order == SK_SERIAL)
        return add_serial_work(b, stage, edges->count, error);
    sk_edge_index by_owner;
    SK_TRY(
        sk_gpu_index_edges(b->instance, stage->projection, stage->order == SK_BY_SOURCE, &by_owner, error));
    action->starts = by_owner.starts;
    action->edges = by_owner.edges;
    return add_serial_work(b, stage, by_owner.most_degree / (sk_walk_of(stage) == SK_WALK_AT_ONCE ? 8 : 1),
                           error);
}

/* ---- Between the passes ---- */

static uint32_t take_cells(builder *b, uint32_t population, uint32_t count) {
    sk_gpu_args *args = &b->layout->args;
    uint64_t end = (uint64_t)(b->cells[population] += count) * args->shape.slots;
    args->delivery.width = (uint32_t)sk_min(sk_max(args->delivery.width, end), MOST_CELLS + 1);
    return (uint32_t)end - count * args->shape.slots;
}

static sk_status lay_out_ring(builder *b, bool *all_narrow, sk_error *error) {
    const sk_program *program = b->instance->program;
    sk_gpu_delivery *delivery = &b->layout->args.delivery;
    for (uint32_t k = 0; k < program->sum_count; k++) {
        SK_TRY(sk_instance_scale(b->instance, k, &b->sums[k].amounts, error));
        b->layout->columns[k] = take_cells(b, program->sums[k].population, 1 + b->instance->scales[k].wide);
        *all_narrow &= !b->instance->scales[k].wide;
    }
    uint64_t mark_words = 0;
    for (uint32_t k = 0; k < program->stage_count; k++) {
        sk_gpu_action *action = &b->layout->stages[k];
        if (sk_walk_of(&program->stages[k]) != SK_WALK_MARKED || !action->count)
            continue;
        uint32_t owners = sk_owners_of(program, &program->stages[k]);
        action->column = take_cells(b, owners, 1);
        action->first_mark_word = (uint32_t)mark_words;
        mark_words += action->count / 32 + program->populations[owners].count + 1;
        *all_narrow = false;
    }
    delivery->mark_words = (uint32_t)mark_words;
    if (mark_words > MOST_MARK_WORDS || (uint64_t)delivery->rows * delivery->width > MOST_CELLS)
        return sk_fail(
            error, SK_LIMIT,
            "what may be on its way along edges, over delays of up to %u steps, is too much for a GPU",
            delivery->rows - 1);
    return SK_OK;
}

static sk_status allocate(builder *b, sk_error *error) {
    const sk_program *program = b->instance->program;
    sk_gpu_args *args = &b->layout->args;
    sk_gpu_delivery *delivery = &args->delivery;
    sk_pool *pool = &b->layout->prepared;
    bool all_narrow = true;
    SK_TRY(lay_out_ring(b, &all_narrow, error));
    /* Besides the longest delay there is the word being filled, and one that a block ahead has begun. */
    uint64_t senders = (uint64_t)args->shape.blocks * args->shape.senders;
    for (uint32_t k = 0; k < program->event_count; k++)
        while (args->history.last_plane <= sk_ceil_div(b->instance->histories[k].depth, 32))
            args->history.last_plane = 2 * args->history.last_plane + 1;
    SK_TRY(SK_POOL_TAKE(pool, args->history.words, senders * (args->history.last_plane + 1), error));
    SK_TRY(SK_POOL_TAKE(pool, delivery->rings, (size_t)args->shape.blocks * delivery->rows * delivery->width,
                        error));
    SK_TRY(SK_POOL_TAKE(pool, delivery->marks, (size_t)delivery->rows * delivery->mark_words, error));
    if (!b->records)
        return SK_OK;
    SK_TRY(SK_POOL_TAKE(pool, delivery->records, b->records + 4, error)); /* prefetches round up */
    SK_TRY(SK_POOL_TAKE(pool, delivery->extras, all_narrow ? 0 : b->records, error));
    uint64_t mean_segment = b->records / (senders * args->shape.blocks);
    while (delivery->least_lanes < 5 && mean_segment > UINT64_C(4) << delivery->least_lanes)
        delivery->least_lanes++;
    return sk_gpu_place_records(b->instance, args, error);
}

/* ---- The second pass ---- */

static sk_status write_records(builder *b, uint32_t index, sk_error *error) {
    const sk_program *program = b->instance->program;
    const sk_stage *stage = &program->stages[index];
    const sk_gpu_delivery *delivery = &b->layout->args.delivery;
    sk_gpu_route route = sk_gpu_route_of(b->instance, index);
    if (stage->order != SK_SUMMED)
        return sk_gpu_write_marks(b->instance, &route, &b->layout->stages[index], delivery, error);
    for (uint32_t k = stage->first_term; k < stage->first_term + stage->term_count; k++)
        SK_TRY(sk_gpu_write_amounts(b->instance, &route, &program->terms[k],
                                    b->layout->columns[program->terms[k].sum], delivery, error));
    return SK_OK;
}

static bool has_records(const sk_stage *stage) {
    return records_per_edge(stage) > 0;
}

static sk_status run_pass(builder *b, bool (*wanted)(const sk_stage *), stage_work *work, sk_error *error) {
    const sk_program *program = b->instance->program;
    for (uint32_t projection = 0; projection < program->projection_count; projection++) {
        sk_status status = SK_OK;
        bool is_held = false;
        for (uint32_t k = 0; k < program->stage_count && status == SK_OK; k++) {
            if (program->stages[k].projection != projection || !wanted(&program->stages[k]))
                continue;
            if (!is_held)
                SK_TRY(sk_instance_hold(b->instance, projection, error));
            is_held = true;
            status = work(b, k, error);
        }
        if (is_held)
            sk_instance_release(b->instance, projection);
        SK_TRY(status);
    }
    return SK_OK;
}

static sk_status build(builder *b, sk_error *error) {
    const sk_program *program = b->instance->program;
    for (uint32_t k = 0; k < program->stage_count; k++) {
        const sk_stage *stage = &program->stages[k];
        sk_gpu_action *action = &b->layout->stages[k];
        *action = (sk_gpu_action){.every = stage->every, .phase = stage->phase};
        if (stage->order != SK_SERIAL || sk_is_over_edges(stage))
            continue;
        action->count = stage->over == SK_OVER_ONCE ? 1 : program->populations[stage->population].count;
        action->had = stage->over == SK_OVER_EVENT ? b->layout->had[stage->event] : NULL;
        SK_TRY(add_serial_work(b, stage, action->count, error));
    }
    b->layout->args.delivery = (sk_gpu_delivery){.rows = 1};
    SK_TRY(run_pass(b, sk_is_over_edges, measure, error));
    sk_pool_free(&b->scratch);
    SK_TRY(allocate(b, error));
    return run_pass(b, has_records, write_records, error);
}

sk_status sk_gpu_make_delivery(sk_instance *instance, sk_error *error) {
    builder b = {instance, instance->own, sk_network_pool(instance->network),
                 .sums = calloc(instance->program->sum_count + 1, sizeof *b.sums),
                 .cells = calloc(instance->program->population_count + 1, sizeof *b.cells)};
    sk_status status = b.sums && b.cells ? build(&b, error) : sk_fail_host_memory(error, "a network");
    sk_pool_free(&b.scratch);
    free(b.sums);
    free(b.cells);
    return status;
}
