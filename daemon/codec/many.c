#include "daemon/codec/many.h"

#include <string.h>

/* ---- The request ---- */

static bool check_column(const PB(Array) *array, unsigned type, size_t rows, const char *what,
                         struct fault *why) {
    return array_check(array, type, what, why) &&
           (!array || array_count(array) == rows ||
            fail(why, FAULT_INVALID, "there are %zu %s for %zu networks", array_count(array), what, rows));
}

bool many_check(const PB(StepMany) *request, struct fault *why) {
    size_t rows = request->n_networks;
    if (!rows)
        return fail(why, FAULT_INVALID, "the request names no network");
    if (rows > MAX_NETWORKS_A_STEP)
        return fail(why, FAULT_LIMIT, "the request names %zu networks, and the limit is %d", rows,
                    MAX_NETWORKS_A_STEP);
    for (size_t i = 0; i < rows; i++)
        if (!request->networks[i]->id) /* finding thousands by name would hold up the loop */
            return fail(why, FAULT_INVALID, "network %zu is not given by its id", i);
    if (request->n_inputs > SK_MAX_INPUTS)
        return fail(why, FAULT_LIMIT, "the request updates %zu inputs, and the limit is %d",
                    request->n_inputs, SK_MAX_INPUTS);
    for (size_t i = 0; i < request->n_inputs; i++) {
        const PB(InputRows) *input = request->inputs[i];
        size_t count = array_count(input->values);
        if (!array_check(input->values, TYPE_BIT(F32) | TYPE_BIT(F64), "the values", why) ||
            !((count && count % rows == 0) ||
              fail(why, FAULT_INVALID, "%zu values are not a row for each of %zu networks", count, rows)))
            return fail_within(why, "input '%.255s'", input->name);
    }
    if (request->counts && request->counts->active)
        return fail(why, FAULT_INVALID,
                    "each network's counts need a row of one length, so list the neurons");
    return check_column(request->rewards, TYPE_BIT(F64), rows, "rewards", why) &&
           check_column(request->resets, TYPE_BIT(U8), rows, "resets", why) &&
           check_column(request->seeds, TYPE_BIT(U64), rows, "seeds", why);
}

bool many_counts_decode(struct arena *arena, const struct graph *graph, const PB(StepMany) *request,
                        struct query *counts, struct fault *why) {
    PB(OutputQuery) outputs = SPIKED__V1__OUTPUT_QUERY__INIT;
    outputs.counts = request->counts;
    return query_decode(&(struct decoder){.graph = graph, .why = why}, arena, &outputs, counts);
}

enum effort row_effort(const PB(StepMany) *request) {
    size_t bytes = 0;
    for (size_t i = 0; i < request->n_inputs; i++)
        bytes += request->inputs[i]->values->data.len / request->n_networks;
    return effort_if(bytes > LOOP_BYTES);
}

static bool row_query_decode(const struct decoder *decoder, struct arena *arena, const PB(StepMany) *request,
                             const struct query *counts, struct query *query) {
    PB(OutputQuery) outputs = SPIKED__V1__OUTPUT_QUERY__INIT;
    outputs.readouts = request->readouts;
    outputs.n_readouts = request->n_readouts;
    outputs.rates = request->rates;
    outputs.n_rates = request->n_rates;
    struct query own;
    if (!query_decode(decoder, arena, &outputs, &own))
        return false;
    *query = *counts;
    query->readouts = own.readouts;
    query->rates = own.rates;
    query->report.readouts = own.report.readouts;
    query->report.rates = own.report.rates;
    return true;
}

static struct changes *row_changes_decode(const struct decoder *decoder, struct arena *arena,
                                          const PB(StepMany) *request, size_t row) {
    size_t count = request->n_inputs + (request->rewards != NULL);
    PB(InputChange) **messages = arena_record(arena, count * sizeof *messages);
    for (size_t i = 0; i < count; i++) {
        PB(InputChange) *message = messages[i] = PB_NEW(arena, input_change);
        if (i == request->n_inputs) {
            message->change_case = PB_ENUM(INPUT_CHANGE__CHANGE_REWARD);
            message->reward = ((const double *)array_data(request->rewards))[row];
            continue;
        }
        PB(Array) *values = arena_record(arena, sizeof *values);
        *values = *request->inputs[i]->values;
        values->data.len /= request->n_networks;
        values->data.data += row * values->data.len;
        message->change_case = PB_ENUM(INPUT_CHANGE__CHANGE_UPDATE);
        message->update = PB_NEW(arena, input_update);
        message->update->name = request->inputs[i]->name;
        message->update->content_case = PB_ENUM(INPUT_UPDATE__CONTENT_VALUES);
        message->update->values = values;
    }
    return timed_list_decode(decoder, arena, messages, count);
}

bool row_decode(const struct decoder *decoder, struct arena *arena, const PB(StepMany) *request, size_t row,
                const struct query *counts, struct step *step, struct changes **reset) {
    *reset = NULL;
    if (request->resets && request->resets->data.data[row]) {
        PB(ResetNetwork) message = SPIKED__V1__RESET_NETWORK__INIT;
        message.keep_gains = request->keep_gains;
        if (request->seeds) {
            message.has_seed_case = PB_ENUM(RESET_NETWORK__HAS_SEED_SEED);
            message.seed = ((const uint64_t *)array_data(request->seeds))[row];
        }
        *reset = changes_of(arena, reset_decode(decoder, &message));
    }
    *step = (struct step){.steps = request->steps, .arena = arena};
    return row_query_decode(decoder, arena, request, counts, &step->query) &&
           (step->changes = row_changes_decode(decoder, arena, request, row));
}

/* ---- The result ---- */

struct widths row_widths(const struct network *network, const struct query *query) {
    struct widths widths = {0};
    for (size_t i = 0; i < query->readouts.count; i++)
        widths.at[i] = network->readouts[query->readouts.slots[i]]->readout->spec.matrix.outputs;
    for (size_t i = 0; i < query->rates.count; i++)
        widths.at[query->readouts.count + i] =
            network->readouts[query->rates.slots[i]]->readout->spec.neuron_count;
    return widths;
}

static PB(Array) *zeros(struct arena *arena, PB(DataType) type, size_t count, size_t size,
                        struct fault *why) {
    void *values = failed(why) ? NULL : arena_array(arena, count, size, why);
    return values ? array_wrap(arena, type, memset(values, 0, count * size), count) : NULL;
}

PB(ManyResult) *many_result_new(struct arena *arena, const PB(StepMany) *request, const struct query *counts,
                                const struct widths *widths, struct fault *why) {
    size_t rows = request->n_networks, width = counts->neurons.count + counts->group_count;
    for (size_t i = 0; i < request->n_readouts + request->n_rates; i++)
        width += widths->at[i];
    if (rows * width > MAX_MANY_VALUES) {
        fail(why, FAULT_LIMIT, "%zu networks would give %zu values each, and the limit is %u in all", rows,
             width, MAX_MANY_VALUES);
        return NULL;
    }
    PB(ManyResult) *result = PB_NEW(arena, many_result);
    result->epochs = zeros(arena, PB_TYPE(U64), rows, sizeof(uint64_t), why);
    result->steps = zeros(arena, PB_TYPE(U64), rows, sizeof(uint64_t), why);
    result->ends = zeros(arena, PB_TYPE(U8), rows, 1, why);
    result->spike_counts = zeros(arena, PB_TYPE(U64), rows, sizeof(uint64_t), why);
    result->counts = zeros(arena, PB_TYPE(U64), rows * counts->neurons.count, sizeof(uint64_t), why);
    result->groups = zeros(arena, PB_TYPE(U64), rows * counts->group_count, sizeof(uint64_t), why);
    PB_LIST(arena, result, readouts, request->n_readouts);
    PB_LIST(arena, result, rates, request->n_rates);
    for (size_t i = 0; i < request->n_readouts; i++)
        result->readouts[i] = zeros(arena, PB_TYPE(F32), rows * widths->at[i], sizeof(float), why);
    for (size_t i = 0; i < request->n_rates; i++)
        result->rates[i] =
            zeros(arena, PB_TYPE(F32), rows * widths->at[request->n_readouts + i], sizeof(float), why);
    return failed(why) ? NULL : result;
}

static void put(PB(Array) *rows, size_t row, const void *values, size_t bytes) {
    if (bytes)
        memcpy(rows->data.data + row * bytes, values, bytes);
}

static void put_array(PB(Array) *rows, size_t row, const PB(Array) *own) {
    if (own)
        put(rows, row, own->data.data, own->data.len);
}

bool row_encode(PB(ManyResult) *result, size_t row, const struct network *network, const struct run *run,
                struct fault *why) {
    const PB(Outputs) *outputs = run ? outputs_encode(&run->outputs, NULL, why) : NULL;
    if (network) {
        put(result->epochs, row, &network->epoch, sizeof(uint64_t));
        put(result->steps, row, &(uint64_t){run ? run->target : network->step}, sizeof(uint64_t));
    }
    put(result->ends, row, &(uint8_t){outputs ? run->end : RUN_FAILED}, 1);
    if (!outputs)
        return false;
    put(result->spike_counts, row, &run->outputs.spike_count, sizeof(uint64_t));
    if (outputs->counts) {
        put_array(result->counts, row, outputs->counts->neurons);
        put_array(result->groups, row, outputs->counts->groups);
    }
    for (size_t i = 0; i < outputs->n_readouts; i++)
        put_array(result->readouts[i], row, outputs->readouts[i]);
    for (size_t i = 0; i < outputs->n_rates; i++)
        put_array(result->rates[i], row, outputs->rates[i]);
    if (run->end == RUN_FAILED)
        *why = run->failure;
    return !failed(why);
}
