#include "daemon/codec/outputs.h"

#include "daemon/objects/clock.h"

enum { LEAST_SAVING = 1024 }; /* bytes; a compact form that saves less is not worth a reader's trouble */

/* ---- Spikes ---- */

static PB(CompactSpikes) *compact_spikes(struct arena *arena, const struct spike_ropes *spikes,
                                         struct rope **ropes, struct fault *why) {
    struct rope halves = spikes->neurons;
    halves.low_halves = true;
    PB(CompactSpikes) *message = PB_NEW(arena, compact_spikes);
    message->runs = rope_encode(arena, &spikes->runs, PB_TYPE(U32), ropes, why);
    const PB(Array) *offsets = message->runs ? rope_encode(arena, &halves, PB_TYPE(U8), ropes, why) : NULL;
    if (!offsets)
        return NULL;
    message->offsets = offsets->data;
    return message;
}

PB(Spikes) *spikes_encode(struct arena *arena, uint64_t first_step, const struct spike_ropes *spikes,
                          struct rope **ropes, struct fault *why) {
    PB(Spikes) *message = PB_NEW(arena, spikes);
    message->first_step = first_step;
    message->per_step = rope_encode(arena, &spikes->per_step, PB_TYPE(U32), ropes, why);
    if (spikes->compact && spikes->runs.bytes + LEAST_SAVING < spikes->neurons.bytes / 2)
        message->compact = compact_spikes(arena, spikes, ropes, why);
    else
        message->neurons = rope_encode(arena, &spikes->neurons, PB_TYPE(U32), ropes, why);
    return message->per_step && (message->compact || message->neurons) ? message : NULL;
}

/* ---- Counts ---- */

static bool add_listed(struct arena *arena, struct indices listed, const sk_active *active,
                       PB(Counts) *counts, struct fault *why) {
    uint64_t *values = arena_array(arena, listed.count, sizeof *values, why);
    sk_error error;
    counts->neurons = array_wrap(arena, PB_TYPE(U64), values, listed.count);
    return values &&
           engine_ok(sk_active_look_up(active, listed.at, listed.count, values, &error), &error, why);
}

static bool add_compact(struct arena *arena, const sk_active *active, PB(Counts) *counts, struct fault *why) {
    void *bitmap = arena_copy(arena, active->fired, active->words, sizeof *active->fired, why);
    void *values = bitmap ? arena_copy(arena, active->counts, active->count, active->width, why) : NULL;
    PB(CompactCounts) *compact = counts->compact = PB_NEW(arena, compact_counts);
    compact->fired = (ProtobufCBinaryData){active->words * sizeof *active->fired, bitmap};
    compact->width = active->width;
    compact->counts = (ProtobufCBinaryData){active->count * active->width, values};
    return values != NULL;
}

static bool add_plain(struct arena *arena, const sk_active *active, PB(Counts) *counts, struct fault *why) {
    uint32_t *neurons = arena_array(arena, active->count, sizeof *neurons, why);
    uint64_t *values = neurons ? arena_array(arena, active->count, sizeof *values, why) : NULL;
    if (!values)
        return false;
    sk_active_list(active, neurons, values);
    counts->active_neurons = array_wrap(arena, PB_TYPE(U32), neurons, active->count);
    counts->active_counts = array_wrap(arena, PB_TYPE(U64), values, active->count);
    return true;
}

PB(Counts) *counts_encode(struct arena *arena, const struct query *query, uint64_t total,
                          const uint64_t *sums, const sk_active *active, struct fault *why) {
    PB(Counts) *counts = PB_NEW(arena, counts);
    counts->total = total;
    if (!(sums = arena_copy(arena, sums, query->report.groups.count, sizeof *sums, why)))
        return NULL;
    if (query->group_count)
        counts->groups = array_wrap(arena, PB_TYPE(U64), sums, query->group_count);
    if (query->listed && !query->by_neuron)
        counts->neurons = array_wrap(arena, PB_TYPE(U64), sums + query->group_count, query->neurons.count);
    else if (query->listed && !add_listed(arena, query->neurons, active, counts, why))
        return NULL;
    if (!query->active)
        return counts;
    bool compact = query->compact_counts &&
                   active->words * sizeof(uint64_t) + LEAST_SAVING < active->count * sizeof(uint32_t);
    return (compact ? add_compact : add_plain)(arena, active, counts, why) ? counts : NULL;
}

/* ---- Traces ---- */

PB(Traces) *traces_begin(struct arena *arena, const struct query *query, uint64_t first_step,
                         struct fault *why) {
    PB(Traces) *traces = PB_NEW(arena, traces);
    traces->every = query->every;
    traces->first_step = (first_step + query->every - 1) / query->every * query->every;
    traces->variable = arena_text(arena, query->variable);
    traces->unit = arena_text(arena, query->unit);
    traces->neurons = array_copy(arena, PB_TYPE(U32), query->probes.at, query->probes.count, why);
    return traces->neurons ? traces : NULL;
}

/* ---- All of a run's ---- */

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

static bool add_report(const struct outputs *outputs, PB(Outputs) *message, struct fault *why) {
    const struct query *query = outputs->query;
    const sk_result *report = outputs->report;
    struct arena *arena = outputs->arena;
    return (!query->counts ||
            (message->counts = counts_encode(arena, query, outputs->spike_count, report->group_counts,
                                             &report->active, why))) &&
           add_readouts(arena, &query->readouts, report, false, &message->readouts, &message->n_readouts,
                        why) &&
           add_readouts(arena, &query->rates, report, true, &message->rates, &message->n_rates, why);
}

PB(Outputs) *outputs_encode(const struct outputs *outputs, struct rope **ropes, struct fault *why) {
    const struct query *query = outputs->query;
    struct arena *arena = outputs->arena;
    PB(Outputs) *message = PB_NEW(arena, outputs);
    if ((outputs->report && !add_report(outputs, message, why)) ||
        (query->spikes.wanted &&
         !(message->spikes = spikes_encode(arena, outputs->first_step, &outputs->spikes, ropes, why))))
        return NULL;
    if (!query->traces)
        return message;
    PB(Traces) *traces = message->traces = traces_begin(arena, query, outputs->first_step, why);
    return traces && (traces->values = rope_encode(arena, &outputs->samples, PB_TYPE(F64), ropes, why))
               ? message
               : NULL;
}

void *frame_encode(const struct period *period, struct fault *why) {
    PB(Frame) *frame = PB_NEW(period->outputs->arena, frame);
    frame->period = period->number;
    frame->first_step = period->outputs->first_step;
    frame->step = period->step;
    frame->due_ns = period->due_ns;
    frame->ready_ns = period->ready_ns;
    frame->missed_deadlines = period->missed_deadlines;
    return (frame->outputs = outputs_encode(period->outputs, NULL, why)) ? frame : NULL;
}
