/* Stages over edges that are not summed. A part finds its due edges, puts them in order, and runs them in
 * batches. */
#include "kernels/cpu/general/layout.h"
#include "kernels/cpu/general/making.h"

static bool is_triggered(const sk_stage *stage) {
    return stage->over != SK_OVER_ALL;
}

/* A bit for each edge, and then a bit for each word of those that is not 0. */
static size_t mark_words(uint32_t edges) {
    return sk_round_up(sk_ceil_div(edges, 64) + sk_ceil_div(edges, 4096), 8);
}

/* ---- Building ---- */

typedef struct {
    const sk_stage *stage;
    const sk_edges *edges;
    const sk_edge_rows *rows;
    const uint8_t *owners_parts;
    uint32_t parts;
} sorter;

static uint32_t trigger_of(const sorter *sort, uint32_t edge) {
    return !is_triggered(sort->stage)
               ? 0
               : (sort->stage->over == SK_OVER_SOURCE_EVENT ? sort->edges->i : sort->edges->j)[edge] -
                     sort->rows->first_trigger;
}

static size_t row_of(const sorter *sort, uint32_t edge) {
    uint32_t owner = (sort->stage->order == SK_BY_SOURCE ? sort->edges->i : sort->edges->j)[edge];
    return (size_t)trigger_of(sort, edge) * sort->parts +
           (sort->stage->order == SK_SERIAL ? 0 : sort->owners_parts[owner / 64]);
}

/* The edges in order of delay, and otherwise ascending. */
static sk_status sort_by_delay(sk_pool *scratch, const sk_instance *instance, const sk_stage *stage,
                               uint32_t most, uint32_t **order, sk_error *error) {
    uint32_t count = instance->edges[stage->projection].count, *starts;
    SK_TRY(SK_POOL_TAKE(scratch, starts, most + 3, error));
    SK_TRY(SK_POOL_TAKE(scratch, *order, count, error));
    for (uint32_t edge = 0; edge < count; edge++)
        starts[sk_delay_of(instance, stage, edge) + 2]++;
    sk_open_rows(starts, most + 1);
    for (uint32_t edge = 0; edge < count; edge++)
        (*order)[starts[sk_delay_of(instance, stage, edge) + 1]++] = edge;
    return SK_OK;
}

static sk_status build_rows(sk_instance *instance, uint32_t index, sk_pool *scratch, sk_error *error) {
    sk_layout *layout = instance->own;
    const sk_stage *stage = &instance->program->stages[index];
    const sk_projection *projection = &instance->program->projections[stage->projection];
    const sk_edges *edges = &instance->edges[stage->projection];
    sk_stage_layout *own = &layout->stages[index];
    sk_edge_rows *rows = &own->rows;
    uint32_t owners =
        stage->order == SK_BY_SOURCE ? projection->source_population : projection->target_population;
    uint8_t *parts;
    uint32_t *order = NULL;
    SK_TRY(sk_map_parts(scratch, instance, owners, &parts, error));
    rows->trigger_count = !is_triggered(stage)
                              ? 1
                              : sk_end_span(stage->over == SK_OVER_SOURCE_EVENT ? &projection->rule.sources
                                                                                : &projection->rule.targets,
                                            &rows->first_trigger);
    size_t row_count = (size_t)rows->trigger_count * layout->parts;
    SK_TRY(SK_POOL_TAKE(&layout->pool, rows->starts, row_count + 2, error));
    SK_TRY(SK_POOL_TAKE(&layout->pool, rows->edges, edges->count, error));
    if (own->least_age < own->most_age) {
        SK_TRY(SK_POOL_TAKE(&layout->pool, rows->delays, edges->count, error));
        SK_TRY(sort_by_delay(scratch, instance, stage, own->most_age, &order, error));
    }

    sorter sort = {stage, edges, rows, parts, layout->parts};
    bool ascending = !order; /* taking the rows in turn takes each part's edges in order */
    for (uint32_t edge = 0; edge < edges->count; edge++) {
        rows->starts[row_of(&sort, edge) + 2]++;
        ascending &= !edge || trigger_of(&sort, edge - 1) <= trigger_of(&sort, edge);
    }
    sk_open_rows(rows->starts, row_count);
    for (uint32_t k = 0; k < edges->count; k++) {
        uint32_t edge = order ? order[k] : k, at = rows->starts[row_of(&sort, edge) + 1]++;
        rows->edges[at] = edge;
        if (order)
            rows->delays[at] = (uint16_t)sk_delay_of(instance, stage, edge);
    }

    /* A neuron's own event takes all its edges from one row. */
    if (!ascending && stage->order != SK_INDEPENDENT && (order || !sk_events_stay_in_part(stage)))
        SK_TRY(SK_POOL_TAKE(&layout->pool, rows->marks, mark_words(edges->count) * layout->parts, error));
    if (own->routine.needs_distinct_ends)
        SK_TRY(SK_POOL_TAKE(&layout->pool, rows->seen, instance->program->populations[owners].count, error));
    return SK_OK;
}

sk_status sk_edge_rows_build(sk_instance *instance, uint32_t stage_index, sk_error *error) {
    sk_pool scratch = sk_network_pool(instance->network);
    sk_status status = build_rows(instance, stage_index, &scratch, error);
    sk_pool_free(&scratch);
    return status;
}

/* ---- Stepping ---- */

typedef struct {
    sk_machine *machine;
    const sk_stage *stage;
    const sk_stage_layout *own;
    const sk_edges *edges;
    bool begun;
    uint32_t count;
    uint32_t listed[SK_BATCH], i[SK_BATCH], j[SK_BATCH];
} batcher;

static void run_batch(batcher *batch, const sk_batch_of *edges) {
    if (!batch->begun)
        sk_machine_begin(batch->machine, &batch->own->routine);
    batch->begun = true;
    sk_machine_run(batch->machine, &batch->own->routine, edges);
}

/* How many of the listed edges, from `first` on, change different neurons. */
static uint32_t count_distinct(const batcher *batch, uint32_t first) {
    const uint32_t *owners = batch->stage->order == SK_BY_SOURCE ? batch->i : batch->j;
    uint8_t *seen = batch->own->rows.seen;
    uint32_t end = first;
    for (; end < batch->count && !seen[owners[end]]; end++)
        seen[owners[end]] = 1;
    for (uint32_t k = first; k < end; k++)
        seen[owners[k]] = 0;
    return end - first;
}

static void flush(batcher *batch) {
    for (uint32_t k = 0; k < batch->count; k++) {
        batch->i[k] = batch->edges->i[batch->listed[k]];
        batch->j[k] = batch->edges->j[batch->listed[k]];
    }
    for (uint32_t first = 0, count; first < batch->count; first += count) {
        count = batch->stage->order == SK_SERIAL ? 1
                : batch->own->rows.seen          ? count_distinct(batch, first)
                                                 : batch->count;
        run_batch(batch,
                  &(sk_batch_of){count, 0, batch->listed + first, batch->i + first, batch->j + first, NULL});
    }
    batch->count = 0;
}

static void add(batcher *batch, uint32_t edge) {
    batch->listed[batch->count++] = edge;
    if (batch->count == SK_BATCH)
        flush(batch);
}

static uint32_t first_with_delay(const uint16_t *delays, uint32_t low, uint32_t high, uint32_t delay) {
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (delays[middle] < delay)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void take_row(batcher *batch, size_t row, uint32_t delay, uint64_t *marks) {
    const sk_edge_rows *rows = &batch->own->rows;
    uint32_t k = rows->starts[row], end = rows->starts[row + 1];
    size_t summary = sk_ceil_div(batch->edges->count, 64);
    if (rows->delays)
        k = first_with_delay(rows->delays, k, end, delay);
    for (; k < end && (!rows->delays || rows->delays[k] == delay); k++) {
        uint32_t edge = rows->edges[k];
        if (marks) {
            marks[edge / 64] |= UINT64_C(1) << edge % 64;
            marks[summary + edge / 4096] |= UINT64_C(1) << edge / 64 % 64;
        } else {
            add(batch, edge);
        }
    }
}

static void take_marked(batcher *batch, uint64_t *marks) {
    uint32_t words = (uint32_t)sk_ceil_div(batch->edges->count, 64);
    for (uint32_t group = 0; group < sk_ceil_div(words, 64); group++)
        for (uint64_t *summary = &marks[words + group]; *summary; *summary &= *summary - 1) {
            uint32_t word = group * 64 + (uint32_t)__builtin_ctzll(*summary);
            for (; marks[word]; marks[word] &= marks[word] - 1)
                add(batch, word * 64 + (uint32_t)__builtin_ctzll(marks[word]));
        }
}

static void take_due(const sk_share *share, batcher *batch) {
    const sk_stage *stage = batch->stage;
    const sk_edge_rows *rows = &batch->own->rows;
    uint32_t first = rows->first_trigger, end = first + rows->trigger_count;
    if (sk_events_stay_in_part(stage)) {
        uint32_t population = share->instance->program->events[stage->event].population;
        first = (uint32_t)sk_max(first, sk_part_start(share->instance, population, share->first_part));
        end = (uint32_t)sk_min(end, sk_part_start(share->instance, population, share->end_part));
    }
    uint64_t *marks = rows->marks ? rows->marks + share->first_part * mark_words(batch->edges->count) : NULL;
    bool any = false;
    for (uint32_t age = batch->own->least_age; first < end && age <= batch->own->most_age; age++) {
        const uint64_t *sent = sk_sent_at(&share->layout->rings[stage->event], age);
        SK_EACH_BIT (trigger, sent, first, end) {
            any = true;
            for (uint32_t part = share->first_part; part < share->end_part; part++)
                take_row(batch, (size_t)(trigger - rows->first_trigger) * share->layout->parts + part,
                         age - stage->lag, marks);
        }
    }
    if (marks && any)
        take_marked(batch, marks);
}

void sk_edges_run(const sk_share *share, uint32_t stage_index) {
    const sk_stage *stage = &share->instance->program->stages[stage_index];
    batcher batch; /* its lists are not worth clearing */
    batch.machine = share->machine;
    batch.stage = stage;
    batch.own = &share->layout->stages[stage_index];
    batch.edges = &share->instance->edges[stage->projection];
    batch.begun = false;
    batch.count = 0;
    if (!batch.edges->count || !batch.own->routine.count)
        return;
    if (is_triggered(stage)) {
        take_due(share, &batch);
    } else if (share->end_part - share->first_part == share->layout->parts && stage->order != SK_SERIAL &&
               !batch.own->rows.seen) {
        for (uint32_t done = 0; done < batch.edges->count; done += SK_BATCH) {
            sk_batch_of edges = sk_edges_from(batch.edges, done);
            run_batch(&batch, &edges);
        }
    } else {
        for (uint32_t part = share->first_part; part < share->end_part; part++)
            take_row(&batch, part, 0, NULL);
    }
    flush(&batch);
}
