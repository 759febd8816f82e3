#include "daemon/simulation/outputs.h"

#include "daemon/simulation/compact.h"

#include <stdlib.h>
#include <string.h>

/* ---- Spikes ---- */

struct spike_block slice_spikes(const sk_result *result) {
    return (struct spike_block){result->first_step, result->steps, result->spike_count, result->per_step,
                                result->neurons};
}

static unsigned passes(const struct spike_filter *filter, uint32_t neuron) {
    return filter->bits[neuron / 8] >> neuron % 8 & 1;
}

bool spike_block_copy(struct arena *arena, const struct spike_filter *filter, struct spike_block *block,
                      struct fault *why) {
    if (!filter->bits)
        return (block->per_step = arena_copy(arena, block->per_step, block->steps, sizeof(uint32_t), why)) &&
               (block->neurons = arena_copy(arena, block->neurons, block->count, sizeof(uint32_t), why));
    size_t kept = 0;
    for (size_t i = 0; i < block->count; i++)
        kept += passes(filter, block->neurons[i]);
    uint32_t *per_step = arena_array(arena, block->steps, sizeof *per_step, why);
    uint32_t *neurons = per_step ? arena_array(arena, kept + 1, sizeof *neurons, why) : NULL;
    if (!neurons)
        return false;
    for (size_t step = 0, from = 0, to = 0; step < block->steps; step++) {
        size_t first = to;
        for (size_t end = from + block->per_step[step]; from < end; from++) {
            neurons[to] = block->neurons[from]; /* kept only if it passes, which spares a branch */
            to += passes(filter, block->neurons[from]);
        }
        per_step[step] = (uint32_t)(to - first);
    }
    *block = (struct spike_block){block->first_step, block->steps, kept, per_step, neurons};
    return true;
}

void spike_ropes_append(struct arena *arena, struct spike_ropes *spikes, const struct spike_block *block) {
    rope_append(arena, &spikes->per_step, block->per_step, block->steps * sizeof *block->per_step);
    rope_append(arena, &spikes->neurons, block->neurons, block->count * sizeof *block->neurons);
    if (spikes->compact)
        spikes->compact = compact_runs_append(arena, &spikes->runs, block->per_step, block->steps,
                                              block->neurons, spikes->neurons.bytes / sizeof *block->neurons);
}

PB(Spikes) *spikes_message(struct arena *arena, uint64_t first_step, const struct spike_ropes *spikes,
                           struct rope **ropes, struct fault *why) {
    PB(Spikes) *message = PB_NEW(arena, spikes);
    message->first_step = first_step;
    message->per_step = rope_array(arena, &spikes->per_step, PB_TYPE(U32), ropes, why);
    if (spikes->compact && compact_spikes_pay(&spikes->runs, &spikes->neurons))
        message->compact = compact_spikes(arena, &spikes->runs, &spikes->neurons, ropes, why);
    else
        message->neurons = rope_array(arena, &spikes->neurons, PB_TYPE(U32), ropes, why);
    return message->per_step && (message->compact || message->neurons) ? message : NULL;
}

/* ---- Counts ---- */

/* The groups' counts, and the listed neurons' if they were counted as groups. */
static PB(Counts) *group_counts(struct arena *arena, const struct query *query, uint64_t total,
                                const uint64_t *sums, struct fault *why) {
    PB(Counts) *counts = PB_NEW(arena, counts);
    counts->total = total;
    if (!(sums = arena_copy(arena, sums, query->report.groups.count, sizeof *sums, why)))
        return NULL;
    if (query->group_count)
        counts->groups = array_wrap(arena, PB_TYPE(U64), sums, query->group_count);
    if (query->listed && !query->by_neuron)
        counts->neurons = array_wrap(arena, PB_TYPE(U64), sums + query->group_count, query->neurons.count);
    return counts;
}

static uint64_t *listed_counts(struct arena *arena, const struct indices *listed, const sk_active *active,
                               struct fault *why) {
    uint64_t *counts = arena_array(arena, listed->count, sizeof *counts, why);
    sk_error error;
    if (!counts ||
        !engine_ok(sk_active_look_up(active, listed->at, listed->count, counts, &error), &error, why))
        return NULL;
    return counts;
}

static bool add_plain_counts(struct arena *arena, const sk_active *active, PB(Counts) *counts,
                             struct fault *why) {
    uint32_t *neurons = arena_array(arena, active->count, sizeof *neurons, why);
    uint64_t *values = neurons ? arena_array(arena, active->count, sizeof *values, why) : NULL;
    if (!values)
        return false;
    sk_active_list(active, neurons, values);
    counts->active_neurons = array_wrap(arena, PB_TYPE(U32), neurons, active->count);
    counts->active_counts = array_wrap(arena, PB_TYPE(U64), values, active->count);
    return true;
}

PB(Counts) *counts_message(struct arena *arena, const struct query *query, uint64_t total,
                           const uint64_t *sums, const sk_active *active, struct fault *why) {
    PB(Counts) *counts = group_counts(arena, query, total, sums, why);
    if (!counts || !query->by_neuron)
        return counts;
    if (query->listed) {
        const uint64_t *listed = listed_counts(arena, &query->neurons, active, why);
        if (!listed)
            return NULL;
        counts->neurons = array_wrap(arena, PB_TYPE(U64), listed, query->neurons.count);
    }
    if (!query->active)
        return counts;
    if (query->compact_counts && compact_counts_pay(active))
        return (counts->compact = compact_counts(arena, active, why)) ? counts : NULL;
    return add_plain_counts(arena, active, counts, why) ? counts : NULL;
}

/* ---- Collecting ---- */

void collector_init(struct collector *collector, struct arena *arena, const struct query *query,
                    uint64_t first_step) {
    *collector = (struct collector){.arena = arena,
                                    .query = query,
                                    .first_step = first_step,
                                    .spikes.compact = query->compact_spikes,
                                    .outputs = PB_NEW(arena, outputs)};
}

static bool add_readouts(struct arena *arena, const struct slot_list *list, const sk_result *result,
                         bool rates, PB(Array) ***arrays, size_t *count, struct fault *why) {
    *arrays = arena_record(arena, list->count * sizeof **arrays);
    for (*count = 0; *count < list->count; ++*count) {
        uint8_t slot = list->slots[*count];
        const float *values = rates ? result->readouts[slot].rates : result->readouts[slot].outputs;
        size_t size = rates ? result->readouts[slot].rate_count : result->readouts[slot].output_count;
        if (!((*arrays)[*count] = array_copy(arena, PB_TYPE(F32), values, size, why)))
            return false;
    }
    return true;
}

bool collector_add_report(struct collector *collector, const sk_result *result, struct fault *why) {
    const struct query *query = collector->query;
    PB(Outputs) *outputs = collector->outputs;
    struct arena *arena = collector->arena;
    return (!query->counts ||
            (outputs->counts = counts_message(arena, query, collector->spike_count, result->group_counts,
                                              &result->active, why))) &&
           add_readouts(arena, &query->readouts, result, false, &outputs->readouts, &outputs->n_readouts,
                        why) &&
           add_readouts(arena, &query->rates, result, true, &outputs->rates, &outputs->n_rates, why);
}

static size_t sample_bytes(const struct collector *collector, const sk_result *result) {
    return result->sample_count * collector->query->probes.count * sizeof *result->samples;
}

bool collector_add(struct collector *collector, const sk_result *result, struct fault *why) {
    collector->spike_count += result->spike_count;
    if (collector->query->spikes.wanted) {
        struct spike_block block = slice_spikes(result);
        if (!spike_block_copy(collector->arena, &collector->query->spikes, &block, why))
            return false;
        spike_ropes_append(collector->arena, &collector->spikes, &block);
    }
    size_t bytes = sample_bytes(collector, result);
    if (bytes) {
        const void *samples = arena_copy(collector->arena, result->samples, bytes, 1, why);
        if (!samples)
            return false;
        rope_append(collector->arena, &collector->samples, samples, bytes);
    }
    return true;
}

size_t collector_bytes(const struct collector *collector) {
    return collector->spikes.per_step.bytes + collector->spikes.neurons.bytes + collector->samples.bytes;
}

size_t collector_bytes_with(const struct collector *collector, const sk_result *result) {
    size_t spikes = collector->query->spikes.wanted ? result->steps + result->spike_count : 0;
    return collector_bytes(collector) + spikes * sizeof(uint32_t) + sample_bytes(collector, result);
}

PB(Outputs) *collector_finish(struct collector *collector, struct rope **ropes, struct fault *why) {
    const struct query *query = collector->query;
    struct arena *arena = collector->arena;
    PB(Outputs) *outputs = collector->outputs;
    if (query->spikes.wanted &&
        !(outputs->spikes = spikes_message(arena, collector->first_step, &collector->spikes, ropes, why)))
        return NULL;
    if (!query->traces)
        return outputs;
    PB(Traces) *traces = outputs->traces = PB_NEW(arena, traces);
    traces->every = query->every;
    traces->first_step = (collector->first_step + query->every - 1) / query->every * query->every;
    traces->neurons = array_copy(arena, PB_TYPE(U32), query->probes.at, query->probes.count, why);
    traces->values = rope_array(arena, &collector->samples, PB_TYPE(F64), ropes, why);
    return traces->neurons && traces->values ? outputs : NULL;
}
