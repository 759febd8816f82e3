#include "daemon/objects/outputs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    FEW_NEURONS = 256,
    SEARCH_COST = 32, /* of looking for one neuron in a step, in spikes tested */
    PAGE_BITS = 16,
    SPIKES_PER_RUN = 32, /* the fewest, on average, beyond the first FREE_RUNS */
    FREE_RUNS = 1024,
    RUNS_PER_PIECE = 256,
};

/* ---- Filters ---- */

static int compare_indices(const void *one, const void *other) {
    uint32_t a = *(const uint32_t *)one, b = *(const uint32_t *)other;
    return (a > b) - (a < b);
}

bool indices_sort(struct arena *arena, struct indices *indices, struct fault *why) {
    uint32_t *sorted = arena_copy(arena, indices->at, indices->count, sizeof *sorted, why);
    if (!sorted)
        return false;
    qsort(sorted, indices->count, sizeof *sorted, compare_indices);
    size_t distinct = 0;
    for (size_t i = 0; i < indices->count; i++)
        if (!distinct || sorted[distinct - 1] != sorted[i])
            sorted[distinct++] = sorted[i];
    *indices = (struct indices){sorted, distinct};
    return true;
}

bool spike_filter_make(struct arena *arena, const struct graph *graph, struct indices chosen,
                       struct spike_filter *filter, struct fault *why) {
    size_t bytes = graph->wiring.neurons / 8 + 1;
    uint8_t *bits = arena_array(arena, bytes, 1, why);
    if (!bits)
        return false;
    memset(bits, 0, bytes);
    for (size_t i = 0; i < chosen.count; i++)
        bits[chosen.at[i] / 8] |= 1U << chosen.at[i] % 8;
    *filter = (struct spike_filter){.wanted = true, .bits = bits};
    if (chosen.count > FEW_NEURONS)
        return true;
    filter->neurons = chosen;
    return indices_sort(arena, &filter->neurons, why);
}

struct spike_block slice_spikes(const sk_result *result) {
    return (struct spike_block){result->first_step, result->steps, result->spike_count, result->per_step,
                                result->neurons};
}

size_t spike_filter_cost(const struct spike_filter *filter, const struct spike_block *block) {
    size_t searching = filter->neurons.at ? filter->neurons.count * block->steps * SEARCH_COST : SIZE_MAX;
    return MIN(searching, block->count);
}

/* These two give how many of a step's spikes pass, and write them if there is a place, with room for one
 * more. */
static uint32_t search_step(const struct spike_filter *filter, const uint32_t *fired, uint32_t count,
                            uint32_t *kept) {
    uint32_t found = 0;
    for (size_t i = 0; i < filter->neurons.count; i++) {
        if (kept)
            kept[found] = filter->neurons.at[i];
        found += bsearch(&filter->neurons.at[i], fired, count, sizeof *fired, compare_indices) != NULL;
    }
    return found;
}

static uint32_t test_step(const struct spike_filter *filter, const uint32_t *fired, uint32_t count,
                          uint32_t *kept) {
    uint32_t found = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept)
            kept[found] = fired[i]; /* it stays only if it passes, which spares a branch */
        found += filter->bits[fired[i] / 8] >> fired[i] % 8 & 1;
    }
    return found;
}

static size_t filter_steps(const struct spike_filter *filter, const struct spike_block *block,
                           uint32_t *per_step, uint32_t *kept) {
    bool search = spike_filter_cost(filter, block) < block->count;
    size_t total = 0;
    for (size_t step = 0, from = 0; step < block->steps; from += block->per_step[step++])
        total += per_step[step] = search ? search_step(filter, block->neurons + from, block->per_step[step],
                                                       kept ? kept + total : NULL)
                                         : test_step(filter, block->neurons + from, block->per_step[step],
                                                     kept ? kept + total : NULL);
    return total;
}

bool spike_block_copy(struct arena *arena, const struct spike_filter *filter, struct spike_block *block,
                      struct fault *why) {
    if (!filter->bits || !block->count)
        return (block->per_step = arena_copy(arena, block->per_step, block->steps, sizeof(uint32_t), why)) &&
               (block->neurons = arena_copy(arena, block->neurons, block->count, sizeof(uint32_t), why));
    uint32_t *per_step = arena_array(arena, block->steps, sizeof *per_step, why);
    size_t count = per_step ? filter_steps(filter, block, per_step, NULL) : 0;
    uint32_t *neurons = per_step ? arena_array(arena, count + 1, sizeof *neurons, why) : NULL;
    if (!neurons)
        return false;
    filter_steps(filter, block, per_step, neurons);
    *block = (struct spike_block){block->first_step, block->steps, count, per_step, neurons};
    return true;
}

/* ---- Ropes of spikes ---- */

struct page_run {
    uint32_t page, length;
};

/* The run that begins these ascending neurons. */
static struct page_run first_run(const uint32_t *neurons, uint32_t count) {
    uint32_t page = neurons[0] >> PAGE_BITS, least = 1, most = count;
    if (neurons[count - 1] >> PAGE_BITS == page)
        least = count;
    while (least < most) {
        uint32_t middle = least + (most - least) / 2;
        if (neurons[middle] >> PAGE_BITS == page)
            least = middle + 1;
        else
            most = middle;
    }
    return (struct page_run){page, least};
}

static void add_runs(struct arena *arena, struct rope *runs, const struct page_run *found, size_t count) {
    size_t bytes = count * sizeof *found;
    rope_append(arena, runs, memcpy(arena_record(arena, bytes), found, bytes), bytes);
}

/* False if the `total` spikes so far are too thinly spread for the compact form to be worth its time. */
static bool append_runs(struct arena *arena, struct rope *runs, const struct spike_block *block,
                        size_t total) {
    struct page_run found[RUNS_PER_PIECE];
    const uint32_t *neurons = block->neurons;
    size_t count = 0, most_bytes = (FREE_RUNS + total / SPIKES_PER_RUN) * sizeof *found;
    for (size_t step = 0; step < block->steps; step++) {
        for (uint32_t left = block->per_step[step]; left;) {
            struct page_run run = found[count++] = first_run(neurons, left);
            neurons += run.length;
            left -= run.length;
            if (count < RUNS_PER_PIECE)
                continue;
            add_runs(arena, runs, found, count);
            count = 0;
            if (runs->bytes > most_bytes)
                return false;
        }
    }
    add_runs(arena, runs, found, count);
    return runs->bytes <= most_bytes;
}

void spike_ropes_append(struct arena *arena, struct spike_ropes *spikes, const struct spike_block *block) {
    rope_append(arena, &spikes->per_step, block->per_step, block->steps * sizeof *block->per_step);
    rope_append(arena, &spikes->neurons, block->neurons, block->count * sizeof *block->neurons);
    if (spikes->compact)
        spikes->compact =
            append_runs(arena, &spikes->runs, block, spikes->neurons.bytes / sizeof *block->neurons);
}

/* ---- Gathering ---- */

static size_t sample_bytes(const struct outputs *outputs, const sk_result *result) {
    return result->sample_count * outputs->query->probes.count * sizeof *result->samples;
}

bool outputs_add(struct outputs *outputs, const sk_result *result, struct fault *why) {
    outputs->spike_count += result->spike_count;
    if (outputs->query->spikes.wanted) {
        struct spike_block block = slice_spikes(result);
        if (!spike_block_copy(outputs->arena, &outputs->query->spikes, &block, why))
            return false;
        spike_ropes_append(outputs->arena, &outputs->spikes, &block);
    }
    size_t bytes = sample_bytes(outputs, result);
    if (bytes) {
        const void *samples = arena_copy(outputs->arena, result->samples, bytes, 1, why);
        if (!samples)
            return false;
        rope_append(outputs->arena, &outputs->samples, samples, bytes);
    }
    return true;
}

size_t outputs_bytes(const struct outputs *outputs) {
    return outputs->spikes.per_step.bytes + outputs->spikes.neurons.bytes + outputs->samples.bytes;
}

size_t outputs_bytes_with(const struct outputs *outputs, const sk_result *result) {
    size_t spikes = outputs->query->spikes.wanted ? result->steps + result->spike_count : 0;
    return outputs_bytes(outputs) + spikes * sizeof(uint32_t) + sample_bytes(outputs, result);
}
