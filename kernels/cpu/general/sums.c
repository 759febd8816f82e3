/* Summed delivery: each spike adds integers into a ring of the totals to come. */
#include <math.h>

#include "kernels/compile/operations.h"
#include "kernels/cpu/general/layout.h"
#include "kernels/cpu/general/making.h"

#define LINE_EDGES 16   /* whose places fill a cache line */
#define SPIKES_AHEAD 64 /* gathered before any is delivered, so that their rows are fetched together */

/* ---- Building ---- */

typedef struct {
    sk_instance *instance;
    sk_sums *sums;
    uint32_t sum;
    sk_pool scratch;
    sk_expression amount;
    uint32_t *in_degrees;
    uint8_t *parts;
    sk_amounts seen;
} maker;

static const sk_stage *stage_of(const sk_instance *instance, uint32_t term) {
    return &instance->program->stages[instance->program->terms[term].stage];
}

static const sk_stage_layout *layout_of(const sk_instance *instance, uint32_t term) {
    return &((const sk_layout *)instance->own)->stages[instance->program->terms[term].stage];
}

static sk_status open_amount(maker *make, uint32_t term, sk_error *error) {
    sk_expression_close(&make->amount);
    return sk_expression_open(&make->amount, make->instance, &make->instance->program->terms[term].amount,
                              SK_NONE, error);
}

static size_t row_of(const maker *make, const sk_term_rows *rows, uint32_t i, uint32_t j) {
    return (size_t)(i - rows->first_source) * ((const sk_layout *)make->instance->own)->parts +
           make->parts[j / 64];
}

/* Counts its rows, and notes whether its amounts differ. */
static sk_status measure_term(maker *make, uint32_t term, sk_error *error) {
    sk_instance *instance = make->instance;
    uint32_t projection = stage_of(instance, term)->projection,
             parts = ((const sk_layout *)instance->own)->parts;
    const sk_edges *edges = &instance->edges[projection];
    sk_term_rows *rows = &make->sums->terms[term];
    SK_TRY(sk_measure_delays(instance, instance->program->terms[term].stage, error));
    SK_TRY(open_amount(make, term, error));
    rows->source_count =
        sk_end_span(&instance->program->projections[projection].rule.sources, &rows->first_source);
    SK_TRY(SK_POOL_TAKE(&make->sums->pool, rows->starts, (size_t)rows->source_count * parts + 2, error));
    double last = NAN;
    for (uint32_t done = 0; done < edges->count; done += SK_BATCH) {
        sk_batch_of batch = sk_edges_from(edges, done);
        sk_operand amounts = sk_expression_run(&make->amount, &batch);
        for (uint32_t k = 0; k < batch.count; k++) {
            double amount = sk_operand_at(amounts, k).real;
            if (amount != last) {
                sk_amounts_add(&make->seen, last = amount);
                rows->amounts_differ = done + k > 0;
            }
            make->in_degrees[batch.j[k]]++;
            rows->starts[row_of(make, rows, batch.i[k], batch.j[k]) + 2]++;
        }
        SK_TRY(sk_check_cancel(instance->cancel, error));
    }
    sk_open_rows(rows->starts, (size_t)rows->source_count * parts);
    sk_sum_ring *ring = &make->sums->rings[make->sum];
    ring->steps = (uint32_t)sk_max(ring->steps, layout_of(instance, term)->most_age -
                                                    layout_of(instance, term)->least_age + 1);
    return SK_OK;
}

static sk_status fill_term(maker *make, uint32_t term, sk_error *error) {
    sk_instance *instance = make->instance;
    const sk_stage *stage = stage_of(instance, term);
    const sk_edges *edges = &instance->edges[stage->projection];
    const sk_scale scale = instance->scales[make->sum];
    sk_term_rows *rows = &make->sums->terms[term];
    uint32_t stride = make->sums->rings[make->sum].stride,
             least = layout_of(instance, term)->least_age - stage->lag;
    SK_TRY(open_amount(make, term, error));
    SK_TRY(SK_POOL_TAKE(&make->sums->pool, rows->places, edges->count, error));
    if (rows->amounts_differ)
        SK_TRY(sk_pool_take(&make->sums->pool, (size_t)edges->count * (scale.wide ? 8 : 4), &rows->amounts,
                            error));
    for (uint32_t done = 0; done < edges->count; done += SK_BATCH) {
        sk_batch_of batch = sk_edges_from(edges, done);
        sk_operand amounts = sk_expression_run(&make->amount, &batch);
        for (uint32_t k = 0; k < batch.count; k++) {
            uint32_t at = rows->starts[row_of(make, rows, batch.i[k], batch.j[k]) + 1]++;
            rows->places[at] = (sk_delay_of(instance, stage, done + k) - least) * stride + batch.j[k];
            rows->amount = sk_round_to_i64(sk_operand_at(amounts, k).real * scale.per_unit);
            if (rows->amounts && scale.wide)
                ((int64_t *)rows->amounts)[at] = rows->amount;
            else if (rows->amounts)
                ((int32_t *)rows->amounts)[at] = (int32_t)rows->amount;
        }
        SK_TRY(sk_check_cancel(instance->cancel, error));
    }
    return SK_OK;
}

static size_t ring_bytes(const sk_instance *instance, const sk_sum_ring *rings, uint32_t sum) {
    return (size_t)rings[sum].steps * rings[sum].stride * (instance->scales[sum].wide ? 8 : 4);
}

#define EACH_TERM(term, program, of_sum, end)     \
    for (uint32_t term = 0; term < (end); term++) \
        if ((program)->terms[term].sum == (of_sum))

/* Its projections are held. */
static sk_status build_sum(maker *make, sk_error *error) {
    sk_instance *instance = make->instance;
    const sk_program *program = instance->program;
    const sk_sum *sum = &program->sums[make->sum];
    uint32_t neurons = program->populations[sum->population].count;
    sk_sum_ring *ring = &make->sums->rings[make->sum];
    SK_TRY(SK_POOL_TAKE(&make->scratch, make->in_degrees, neurons, error));
    SK_TRY(sk_map_parts(&make->scratch, instance, sum->population, &make->parts, error));
    EACH_TERM (term, program, make->sum, program->term_count)
        SK_TRY(measure_term(make, term, error));
    for (uint32_t k = 0; k < neurons; k++)
        make->seen.in_degree = (uint32_t)sk_max(make->seen.in_degree, make->in_degrees[k]);
    SK_TRY(sk_instance_scale(instance, make->sum, &make->seen, error));
    ring->stride = (uint32_t)sk_round_up(neurons, 16);
    if ((uint64_t)ring->steps * ring->stride > 1U << 31)
        return sk_fail(
            error, SK_LIMIT,
            "the delays onto %.100s differ by %u steps, which times its %u neurons is over the limit of 2^31",
            program->fields[sum->field].name, ring->steps - 1, neurons);
    SK_TRY(sk_pool_take(&make->sums->pool, ring_bytes(instance, make->sums->rings, make->sum), &ring->totals,
                        error));
    EACH_TERM (term, program, make->sum, program->term_count)
        SK_TRY(fill_term(make, term, error));
    return SK_OK;
}

static sk_status hold_and_build(sk_instance *instance, sk_sums *sums, uint32_t sum, sk_error *error) {
    const sk_program *program = instance->program;
    maker make = {instance, sums, sum, .scratch = sk_network_pool(instance->network)};
    sk_status status = SK_OK;
    uint32_t held = 0;
    for (; held < program->term_count; held++)
        if (program->terms[held].sum == sum &&
            (status = sk_instance_hold(instance, stage_of(instance, held)->projection, error)) != SK_OK)
            break;
    if (status == SK_OK)
        status = build_sum(&make, error);
    EACH_TERM (term, program, sum, held)
        sk_instance_release(instance, stage_of(instance, term)->projection);
    sk_expression_close(&make.amount);
    sk_pool_free(&make.scratch);
    return status;
}

sk_status sk_sums_build(sk_instance *instance, sk_sums *sums, sk_error *error) {
    SK_TRY(SK_POOL_TAKE(&sums->pool, sums->terms, instance->program->term_count, error));
    SK_TRY(SK_POOL_TAKE(&sums->pool, sums->rings, instance->program->sum_count + 1, error));
    for (uint32_t sum = 0; sum < instance->program->sum_count; sum++)
        SK_TRY(hold_and_build(instance, sums, sum, error));
    return SK_OK;
}

/* ---- Stepping ---- */

/* A share's piece of one spike's row. */
typedef struct {
    const uint32_t *places;
    const char *amounts;
    uint32_t count, term;
} segment;

typedef struct {
    const sk_share *share;
    uint32_t late; /* how many steps ago the spikes' shortest delay ended */
    uint32_t count;
    segment segments[SPIKES_AHEAD + 1];
} delivery;

static inline void fetch(const segment *row, size_t k, bool wide) {
    __builtin_prefetch(row->places + k);
    if (row->amounts)
        __builtin_prefetch(row->amounts + k * (wide ? 8 : 4));
    if (row->amounts && wide)
        __builtin_prefetch(row->amounts + k * 8 + 64);
}

/* Adds each edge's amount at its place less `passed`, unless that is in the past, and meanwhile fetches the
 * next row. The flags are constants. */
static inline __attribute__((always_inline)) void add_row(const segment *row, const sk_sum_ring *ring,
                                                          int64_t amount, uint32_t passed, bool wide,
                                                          bool same, bool wraps) {
    const uint32_t *places = row->places, size = ring->steps * ring->stride,
                   base = ring->now * ring->stride - passed;
    const void *amounts = row->amounts;
    const segment next = row[1];
    void *totals = ring->totals;
    for (size_t k = 0, count = row->count; k < count;) {
        if (k < next.count)
            fetch(&next, k, wide);
        for (size_t end = sk_min(k + LINE_EDGES, count); k < end; k++) {
            if (passed && places[k] < passed)
                continue;
            uint32_t at = places[k] + base;
            at = wraps && at - size < at ? at - size : at;
            if (wide)
                ((int64_t *)totals)[at] += same ? amount : ((const int64_t *)amounts)[k];
            else
                ((int32_t *)totals)[at] += same ? (int32_t)amount : ((const int32_t *)amounts)[k];
        }
    }
}

static void add_segments(delivery *due) {
    const sk_instance *instance = due->share->instance;
    const sk_sums *sums = &due->share->layout->sums;
    due->segments[due->count] = (segment){0};
    for (const segment *row = due->segments; row < due->segments + due->count; row++) {
        uint32_t sum = instance->program->terms[row->term].sum;
        const sk_sum_ring *ring = &sums->rings[sum];
        bool wide = instance->scales[sum].wide, same = !row->amounts;
        int64_t amount = sums->terms[row->term].amount;
        if (due->late) {
            add_row(row, ring, amount, due->late * ring->stride, wide, same, true);
            continue;
        }
        // clang-format off
        switch (wide | same << 1 | (ring->steps > 1) << 2) {
#define WHEN(flags) case flags: add_row(row, ring, amount, 0, flags & 1, flags & 2, flags & 4); break;
        WHEN(0) WHEN(1) WHEN(2) WHEN(3) WHEN(4) WHEN(5) WHEN(6) WHEN(7)
#undef WHEN
        default: break;
        }
        // clang-format on
    }
    due->count = 0;
}

static void gather(delivery *due, uint32_t term) {
    const sk_share *share = due->share;
    const sk_instance *instance = share->instance;
    const sk_term_rows *rows = &share->layout->sums.terms[term];
    if (!rows->places)
        return;
    bool wide = instance->scales[instance->program->terms[term].sum].wide;
    const uint64_t *sent = sk_sent_at(&share->layout->rings[stage_of(instance, term)->event],
                                      layout_of(instance, term)->least_age + due->late);
    SK_EACH_BIT (source, sent, rows->first_source, rows->first_source + rows->source_count) {
        const uint32_t *starts = rows->starts + (size_t)(source - rows->first_source) * share->layout->parts;
        size_t first = starts[share->first_part];
        due->segments[due->count] = (segment){
            rows->places + first, rows->amounts ? (const char *)rows->amounts + first * (wide ? 8 : 4) : NULL,
            starts[share->end_part] - (uint32_t)first, term};
        fetch(&due->segments[due->count], 0, false);
        if (++due->count == SPIKES_AHEAD)
            add_segments(due);
    }
}

void sk_sums_replay(sk_instance *instance) {
    sk_layout *layout = instance->own;
    delivery due = {.share = &(sk_share){instance, layout, NULL, 0, layout->parts}};
    for (uint32_t sum = 0; sum < instance->program->sum_count; sum++)
        if (layout->sums.rings[sum].totals)
            memset(layout->sums.rings[sum].totals, 0, ring_bytes(instance, layout->sums.rings, sum));
    for (uint32_t term = 0; term < instance->program->term_count; term++)
        for (due.late = layout_of(instance, term)->most_age - layout_of(instance, term)->least_age; due.late;
             due.late--) {
            gather(&due, term);
            add_segments(&due);
        }
}

/* The last of consecutive summed stages delivers for them all. */
void sk_sums_run(const sk_share *share, uint32_t stage_index) {
    const sk_instance *instance = share->instance;
    const sk_stage *stage = &instance->program->stages[stage_index];
    if (!stage->sum_count)
        return;
    delivery due; /* its segments are not worth clearing */
    due.share = share;
    due.late = due.count = 0;
    for (uint32_t term = stage->first_term + stage->term_count;
         term-- > 0 && instance->program->terms[term].sum >= stage->first_sum;)
        gather(&due, term);
    add_segments(&due);
    for (uint32_t sum = stage->first_sum; sum < stage->first_sum + stage->sum_count; sum++) {
        const sk_sum_ring *ring = &share->layout->sums.rings[sum];
        uint32_t population = instance->program->sums[sum].population;
        sk_machine_apply_sum(share->machine, sum,
                             (char *)ring->totals +
                                 (size_t)ring->now * ring->stride * (instance->scales[sum].wide ? 8 : 4),
                             sk_part_start(instance, population, share->first_part),
                             sk_part_start(instance, population, share->end_part));
    }
}
