/* A described network's life: its making, its first values, and what its back end reports on the way. */
#include <inttypes.h>
#include <stdlib.h>

#include "kernels/base/carve.h"
#include "kernels/model/general/described.h"
#include "kernels/model/general/unit.h"

static const sk_instance_ops *ops_of(const sk_instance *instance) {
    return instance->network->stepper->instance;
}

/* ---- For back ends ---- */

sk_status sk_instance_note_delays(sk_instance *instance, uint32_t stage_index, int64_t least, int64_t most,
                                  sk_error *error) {
    const sk_stage *stage = &instance->program->stages[stage_index];
    if (least < 0)
        return sk_fail(error, SK_INVALID, "%s: a delay of %" PRId64 " steps is negative", stage->title,
                       least);
    if (most > SK_MAX_DELAY)
        return sk_fail(error, SK_LIMIT, "%s: a delay of %" PRId64 " steps is over the limit of %u",
                       stage->title, most, SK_MAX_DELAY);
    sk_history *history = &instance->histories[stage->event];
    history->depth = (uint32_t)sk_max(history->depth, (uint64_t)most + stage->lag);
    return SK_OK;
}

sk_status sk_instance_scale(sk_instance *instance, uint32_t sum_index, const sk_amounts *amounts,
                            sk_error *error) {
    const sk_sum *sum = &instance->program->sums[sum_index];
    if (!(amounts->largest <= SK_MAX_AMOUNT))
        return sk_fail(error, SK_INVALID,
                       "an amount that edges add to %.140s is not finite, or is over the limit of %g",
                       instance->program->fields[sum->field].name, SK_MAX_AMOUNT);
    int unit = sk_unit_of_sum(amounts->largest, amounts->smallest, amounts->in_degree, sum->may_narrow);
    /* A larger unit that divides every amount gives the same bits, and its totals may fit 32. */
    unit = amounts->largest != 0 && amounts->finest > unit ? amounts->finest : unit;
    instance->scales[sum_index] = (sk_scale){sk_two_to_the(unit), sk_two_to_the(-unit),
                                             !sk_sum_is_narrow(amounts->largest, amounts->in_degree, unit)};
    return SK_OK;
}

/* ---- First values ---- */

static sk_status fill_as_described(sk_instance *instance, uint32_t index, uint64_t seed, sk_error *error) {
    const sk_program_field *field = &instance->program->fields[index];
    sk_buffer *buffer = &instance->kept_fields[index].buffer;
    if (field->values || (field->first.count == 1 && field->first.code->op == SK_OP_LITERAL &&
                          !field->first.code->literal.integer))
        return sk_buffer_write(buffer, field->values, error);
    seed = sk_first_value_seed(instance->program, field, seed);
    return buffer->bytes ? ops_of(instance)->evaluate(instance, index, seed, error) : SK_OK;
}

static sk_status fill(sk_instance *instance, uint32_t index, uint64_t seed, sk_error *error) {
    const sk_firsts *given = &instance->network->firsts;
    instance->kept_fields[index].written = false;
    if (!sk_firsts_cover(given, index))
        SK_TRY(fill_as_described(instance, index, seed, error));
    return sk_firsts_apply(given, index, &instance->kept_fields[index].buffer, error);
}

sk_status sk_instance_make_field(sk_instance *instance, uint32_t field_index, sk_error *error) {
    const sk_program_field *field = &instance->program->fields[field_index];
    struct sk_kept_field *kept = &instance->kept_fields[field_index];
    size_t count = sk_instance_count(instance, field_index);
    if (field->values && field->value_count != count)
        return sk_fail(error, SK_INVALID, "%.160s is given %zu values, but its projection has %zu edges",
                       field->name, field->value_count, count);
    SK_TRY(sk_network_buffer(instance->network, NULL, count * sk_field_type_size(field->type), &kept->buffer,
                             error));
    instance->fields[field_index] = kept->buffer.data;
    kept->is_there = true;
    return field->constant ? fill(instance, field_index, 0, error) : SK_OK;
}

static sk_status refill(sk_instance *instance, uint32_t index, uint64_t seed, sk_error *error) {
    const sk_program_field *field = &instance->program->fields[index];
    instance->sums_changed |= field->feeds_sums;
    if (field->scope != SK_PER_EDGE)
        return fill(instance, index, seed, error);
    /* Its projection stays held while the fields after it are filled. */
    struct sk_kept_edges *edges = &instance->kept_edges[field->projection];
    if (!edges->pinned)
        SK_TRY(sk_instance_hold(instance, field->projection, error));
    edges->pinned = true;
    return fill(instance, index, seed, error);
}

/* Another seed may give a value that is not finite. The reset cannot be undone by then, so the next step
 * fails. */
static sk_status refill_or_note(sk_instance *instance, uint32_t index, uint64_t seed, sk_error *error) {
    sk_error cause;
    sk_status status = refill(instance, index, seed, &cause);
    if (status == SK_INVALID && instance->first_failure.status == SK_OK)
        instance->first_failure = cause;
    return status == SK_OK || status == SK_INVALID ? SK_OK : (*error = cause).status;
}

sk_status sk_instance_reset(sk_instance *instance, uint64_t seed, bool keep_edges, sk_error *error) {
    const sk_program *program = instance->program;
    SK_TRY(keep_edges ? sk_instance_store(instance, error) : SK_OK);
    instance->is_ahead = false;
    instance->delivery_changed = true;
    instance->first_failure.status = SK_OK;
    for (uint32_t k = 0; k < program->event_count; k++)
        SK_TRY(sk_buffer_write(&instance->kept_histories[k], NULL, error));
    for (uint32_t k = 0; k < program->field_count; k++) {
        const sk_program_field *field = &program->fields[k];
        if (field->constant ? instance->kept_fields[k].written : !(keep_edges && field->scope == SK_PER_EDGE))
            SK_TRY(refill_or_note(instance, k, seed, error));
    }
    SK_TRY(sk_instance_settle(instance, error));
    for (uint32_t k = 0; k < program->projection_count; k++) {
        if (instance->kept_edges[k].pinned)
            sk_instance_release(instance, k);
        instance->kept_edges[k].pinned = false;
    }
    return SK_OK;
}

sk_status sk_instance_outdate_firsts(sk_instance *instance, size_t from, sk_error *error) {
    const sk_program *program = instance->program;
    bool *outdated = calloc(program->field_count + 1, sizeof *outdated);
    if (!outdated)
        return sk_fail_host_memory(error, "first values");
    sk_firsts_flag_fields(&instance->network->firsts, from, outdated);
    sk_program_flag_dependents(program, outdated);
    for (uint32_t k = 0; k < program->field_count; k++)
        instance->kept_fields[k].written |= outdated[k];
    free(outdated);
    return SK_OK;
}

/* ---- Making ---- */

static sk_status count_edges(sk_instance *instance, uint32_t projection, sk_error *error) {
    if (instance->kept_edges[projection].is_counted)
        return SK_OK;
    SK_TRY(sk_instance_hold(instance, projection, error));
    sk_instance_release(instance, projection);
    return SK_OK;
}

static sk_status make_all(sk_instance *instance, sk_error *error) {
    const sk_program *program = instance->program;
    for (uint32_t k = 0; k < program->projection_count; k++)
        instance->edge_counts[k] = program->projections[k].rule.edges;
    SK_TRY(ops_of(instance)->open(instance, error));
    for (uint32_t k = 0; k < program->field_count; k++)
        if (program->fields[k].scope != SK_PER_EDGE)
            SK_TRY(sk_instance_make_field(instance, k, error));
    for (uint32_t k = 0; k < program->field_count; k++)
        if (program->fields[k].scope == SK_PER_EDGE && program->fields[k].indexed)
            SK_TRY(count_edges(instance, program->fields[k].projection, error));
    SK_TRY(ops_of(instance)->prepare(instance, error));
    for (uint32_t k = 0; k < program->projection_count; k++)
        SK_TRY(count_edges(instance, k, error));
    for (uint32_t k = 0; k < program->event_count; k++) {
        size_t words = sk_ceil_div(instance->histories[k].depth, 32) *
                       program->populations[program->events[k].population].count;
        SK_TRY(sk_network_buffer(instance->network, NULL, words * sizeof(uint32_t),
                                 &instance->kept_histories[k], error));
        instance->histories[k].words = instance->kept_histories[k].data;
    }
    return SK_OK;
}

static size_t lay_out(sk_instance *instance, const sk_program *program) {
    sk_carver room = {(char *)instance, sizeof(max_align_t), 0};
    sk_instance unused, *into = instance ? instance : &unused;
    sk_carve(&room, sizeof *instance);
    into->fields = (void **)sk_carve(&room, program->field_count * sizeof *into->fields);
    into->kept_fields = sk_carve(&room, program->field_count * sizeof *into->kept_fields);
    into->edges = sk_carve(&room, program->projection_count * sizeof *into->edges);
    into->kept_edges = sk_carve(&room, program->projection_count * sizeof *into->kept_edges);
    into->edge_counts = sk_carve(&room, program->projection_count * sizeof *into->edge_counts);
    into->histories = sk_carve(&room, program->event_count * sizeof *into->histories);
    into->kept_histories = sk_carve(&room, program->event_count * sizeof *into->kept_histories);
    into->scales = sk_carve(&room, program->sum_count * sizeof *into->scales);
    return room.used;
}

sk_status sk_instance_create(sk_network *network, const sk_cancel *cancel, sk_error *error) {
    const sk_program *program = network->params.program;
    if (program->neurons != network->graph->wiring.neurons)
        return sk_fail(error, SK_INVALID, "the description is for %u neurons, but the graph has %u",
                       program->neurons, network->graph->wiring.neurons);
    sk_instance *instance = network->instance = calloc(1, lay_out(NULL, program));
    if (!instance)
        return sk_fail_host_memory(error, "a network");
    *instance = (sk_instance){.program = program, .network = network, .cancel = cancel};
    lay_out(instance, program);
    sk_status status = make_all(instance, error);
    instance->cancel = NULL;
    return status;
}

void sk_instance_destroy(sk_instance *instance) {
    if (!instance)
        return;
    const sk_program *program = instance->program;
    if (instance->own)
        ops_of(instance)->close(instance);
    for (uint32_t k = 0; k < program->projection_count; k++) {
        instance->kept_edges[k].holds = 1;
        sk_instance_release(instance, k);
    }
    for (uint32_t k = 0; k < program->field_count; k++)
        sk_buffer_free(&instance->kept_fields[k].buffer);
    for (uint32_t k = 0; k < program->event_count; k++)
        sk_buffer_free(&instance->kept_histories[k]);
    free(instance);
}

/* ---- The back end's own form of the state ---- */

sk_status sk_instance_store(sk_instance *instance, sk_error *error) {
    if (instance->is_ahead && ops_of(instance)->store)
        SK_TRY(ops_of(instance)->store(instance, error));
    instance->is_ahead = false;
    return SK_OK;
}

sk_status sk_instance_settle(sk_instance *instance, sk_error *error) {
    if (!instance->sums_changed)
        return SK_OK;
    instance->delivery_changed = true;
    SK_TRY(ops_of(instance)->prepare(instance, error));
    instance->sums_changed = false;
    return SK_OK;
}

sk_status sk_instance_load(sk_instance *instance, sk_error *error) {
    SK_TRY(sk_instance_check_first_state(instance, error));
    SK_TRY(sk_instance_settle(instance, error));
    if (!sk_instance_is_loaded(instance) && ops_of(instance)->load)
        SK_TRY(ops_of(instance)->load(instance, error));
    instance->loaded_version = instance->network->state_version;
    instance->delivery_changed = false;
    instance->is_ahead = true;
    return SK_OK;
}
