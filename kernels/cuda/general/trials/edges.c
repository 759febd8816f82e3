/* The records that all of a batch's block trials deliver along, and the classes of edges whose amounts vary.
 */
#include <stdlib.h>

#include "kernels/cuda/general/trials/trials.h"

#define MOST_RECORDS (1U << 27)
#define MOST_AMOUNTS (1U << 24) /* that vary, in one trial */
#define MOST_ROWS UINT16_MAX

static uint32_t projection_of(const sk_program *program, uint32_t term) {
    return program->stages[program->terms[term].stage].projection;
}

/* ---- Classes ---- */

typedef struct {
    sk_described_trials *own;
    uint32_t projection;
    const sk_edges *edges;
    sk_edge_classes *classes;
    int64_t *keys;
    bool is_each_alone;
} splitter;

/* How an instruction's value may differ, and whether an edge's class already decides it. */
enum { BY_TRIAL = 1, BY_EDGE = 2, IS_KEY = 4 };

static sk_status split_by(const splitter *s, sk_gpu_array keys, sk_error *error) {
    return sk_trials_split_classes(s->own->instance, s->edges->count, keys, s->classes->of_edges, error);
}

static sk_status split_by_value(const splitter *s, const sk_block *block, uint32_t value, uint64_t seed,
                                sk_error *error) {
    sk_gpu_computation job = {.block = {block->code, value + 1, value},
                              .projection = s->projection,
                              .seed = seed,
                              .into.values = {s->keys, SK_FIELD_I64, s->edges->count}};
    SK_TRY(sk_gpu_compute(s->own->instance, &job, error));
    return split_by(s, job.into.values, error);
}

/* A value that varies by trial depends on its edge only through the values that it takes which do not, and
 * through the ends whose fields it loads. */
static sk_status split_for(splitter *s, const sk_block *block, uint64_t seed, sk_error *error) {
    uint8_t how[SK_MAX_OPERATIONS];
    for (uint32_t k = 0; k < block->count; k++) {
        const sk_instruction *each = &block->code[k];
        bool loads = each->op == SK_OP_LOAD, draws = each->op >= SK_OP_UNIFORM;
        bool has_element = (loads || each->op == SK_OP_POSITION) && each->via <= SK_VIA_TARGET;
        how[k] = (loads && s->own->fields[each->of].varies ? BY_TRIAL : 0) |
                 (has_element || draws || each->op == SK_OP_GRAPH_WEIGHT ? BY_EDGE : 0);
        for (int a = 0; a < 3 && each->arguments[a] != SK_NONE; a++)
            how[k] |= how[each->arguments[a]] & ~IS_KEY;
        if (!(how[k] & BY_TRIAL))
            continue;
        s->is_each_alone |= draws;
        if (loads && (each->via == SK_VIA_SOURCE || each->via == SK_VIA_TARGET)) {
            const uint32_t *ends = each->via == SK_VIA_SOURCE ? s->edges->i : s->edges->j;
            SK_TRY(split_by(s, (sk_gpu_array){ends, SK_FIELD_I32, s->edges->count}, error));
        }
        for (int a = 0; a < 3 && each->arguments[a] != SK_NONE; a++)
            if (how[each->arguments[a]] == BY_EDGE) {
                how[each->arguments[a]] |= IS_KEY;
                SK_TRY(split_by_value(s, block, each->arguments[a], seed, error));
            }
    }
    return SK_OK;
}

static bool has_varied_edges(const sk_described_trials *own, uint32_t projection) {
    const sk_program *program = own->instance->program;
    const sk_projection *given = &program->projections[projection];
    bool varies = false;
    for (uint32_t k = given->first_field; k < given->first_field + given->field_count; k++)
        varies |= program->fields[k].scope == SK_PER_EDGE && own->fields[k].varies;
    for (uint32_t k = 0; k < program->term_count; k++)
        varies |=
            projection_of(program, k) == projection && sk_trials_block_varies(own, &program->terms[k].amount);
    return varies;
}

static sk_status split_all(splitter *s, sk_error *error) {
    const sk_program *program = s->own->instance->program;
    const sk_projection *given = &program->projections[s->projection];
    for (uint32_t k = given->first_field; k < given->first_field + given->field_count; k++) {
        const sk_program_field *field = &program->fields[k];
        if (field->scope != SK_PER_EDGE || !s->own->fields[k].varies)
            continue;
        s->is_each_alone |= s->own->fields[k].is_given;
        SK_TRY(split_for(s, &field->first, sk_first_value_seed(program, field, 0), error));
    }
    for (uint32_t k = 0; k < program->term_count; k++)
        if (projection_of(program, k) == s->projection)
            SK_TRY(split_for(s, &program->terms[k].amount, program->seed, error));
    if (!s->is_each_alone)
        return sk_trials_number_classes(s->own->instance, s->edges->count, &s->own->pool, s->classes, error);
    *s->classes = (sk_edge_classes){.count = s->edges->count};
    return SK_OK;
}

/* The projection stays held, for trials to compute from. Each edge's class lasts as long as `scratch`. */
static sk_status find_classes(sk_described_trials *own, uint32_t projection, sk_pool *scratch,
                              sk_error *error) {
    splitter s = {own, projection, &own->instance->edges[projection], &own->classes[projection], NULL, false};
    if (!s.edges->count || !has_varied_edges(own, projection))
        return SK_OK;
    SK_TRY(sk_instance_hold(own->instance, projection, error));
    sk_pool keys = sk_network_pool(own->batch.network);
    SK_TRY(SK_POOL_TAKE(scratch, s.classes->of_edges, s.edges->count, error));
    sk_status status = SK_POOL_TAKE(&keys, s.keys, s.edges->count, error);
    status = status == SK_OK ? split_all(&s, error) : status;
    sk_pool_free(&keys);
    return status;
}

/* ---- Records ---- */

static sk_status place_amounts(sk_described_trials *own, sk_error *error) {
    const sk_program *program = own->instance->program;
    uint64_t places = 0;
    for (uint32_t sum = 0; sum < program->sum_count; sum++) {
        own->sums[sum].first_place = (uint32_t)places;
        for (uint32_t k = 0; k < program->term_count; k++) {
            if (program->terms[k].sum != sum)
                continue;
            bool varies = sk_trials_block_varies(own, &program->terms[k].amount);
            own->first_places[k] = varies ? (uint32_t)places : SK_NONE;
            places += varies ? own->classes[projection_of(program, k)].count : 0;
        }
        own->sums[sum].end_place = own->args.amount_count = (uint32_t)places;
    }
    return places <= MOST_AMOUNTS ? SK_OK
                                  : sk_fail(error, SK_LIMIT, "too many amounts vary for block trials");
}

typedef struct {
    sk_described_trials *own;
    sk_pool scratch;
    uint32_t *starts;
    uint64_t records;
    sk_amounts amounts[SK_TRIAL_SUMS];
    uint32_t *in_degrees[SK_TRIAL_SUMS];
} builder;

static sk_status measure(builder *b, uint32_t number, const sk_gpu_route *route, sk_error *error) {
    const sk_instance *instance = b->own->instance;
    const sk_sum_term *term = &instance->program->terms[number];
    uint32_t targets = instance->program->populations[instance->program->sums[term->sum].population].count;
    sk_amounts *kept = &b->amounts[term->sum], seen = *kept;
    if (!b->in_degrees[term->sum])
        SK_TRY(SK_POOL_TAKE(&b->scratch, b->in_degrees[term->sum], targets, error));
    SK_TRY(sk_gpu_measure_term(instance, term, b->in_degrees[term->sum], &seen, error));
    kept->in_degree = seen.in_degree;
    if (b->own->first_places[number] == SK_NONE)
        *kept = seen;
    return sk_trials_count_records(instance, route, b->starts, error);
}

static sk_status write_records(builder *b, uint32_t number, const sk_gpu_route *route, sk_error *error) {
    return sk_trials_write_records(b->own, route, number, error);
}

static sk_status run_pass(builder *b,
                          sk_status (*work)(builder *, uint32_t, const sk_gpu_route *, sk_error *),
                          sk_error *error) {
    sk_instance *instance = b->own->instance;
    for (uint32_t k = 0; k < instance->program->term_count; k++) {
        uint32_t projection = projection_of(instance->program, k);
        if (!instance->edges[projection].count)
            continue;
        SK_TRY(sk_instance_hold(instance, projection, error));
        sk_gpu_route route = sk_gpu_route_of(instance, instance->program->terms[k].stage);
        sk_status status = work(b, k, &route, error);
        sk_instance_release(instance, projection);
        SK_TRY(status);
    }
    return SK_OK;
}

static sk_status build(builder *b, sk_error *error) {
    sk_described_trials *own = b->own;
    const sk_program *program = own->instance->program;
    const sk_gpu_layout *layout = sk_gpu_layout_of(own->instance);
    for (uint32_t k = 0; k < program->term_count; k++)
        b->records += own->instance->edges[projection_of(program, k)].count;
    if (b->records > MOST_RECORDS || (own->args.rows = layout->args.delivery.rows) > MOST_ROWS)
        return sk_fail(error, SK_LIMIT, "the edges are too many or too slow for block trials");
    for (uint32_t k = 0; k < program->projection_count; k++)
        SK_TRY(find_classes(own, k, &b->scratch, error));
    SK_TRY(place_amounts(own, error));
    if (!b->records)
        return SK_OK;
    uint64_t senders = (uint64_t)layout->schedule.channel_count * own->args.tiles * SK_GPU_TILE;
    SK_TRY(SK_POOL_TAKE(&own->pool, b->starts, senders + 1, error));
    SK_TRY(SK_POOL_TAKE(&own->pool, own->args.records, b->records, error));
    own->args.starts = b->starts;
    SK_TRY(run_pass(b, measure, error));
    SK_TRY(sk_trials_place_records(own->instance, b->starts, senders, error));
    return run_pass(b, write_records, error);
}

sk_status sk_trials_make_edges(sk_described_trials *own, sk_error *error) {
    const sk_program *program = own->instance->program;
    builder b = {.own = own, .scratch = sk_network_pool(own->batch.network)};
    sk_status status = build(&b, error);
    sk_pool_free(&b.scratch);
    for (uint32_t k = 0; k < program->sum_count; k++) {
        sk_trial_sum *sum = &own->sums[k];
        sum->population = program->sums[k].population;
        sum->may_narrow = program->sums[k].may_narrow;
        sum->largest = b.amounts[k].largest;
        sum->smallest = b.amounts[k].smallest;
        sum->in_degree = b.amounts[k].in_degree;
    }
    return status;
}
