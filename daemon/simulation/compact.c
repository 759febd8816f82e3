#include "daemon/simulation/compact.h"

#include <string.h>

enum {
    LEAST_SAVING = 1024, /* bytes; less is not worth a reader's trouble */
    PAGE_BITS = 16,
    SPIKES_PER_RUN = 32, /* the fewest, on average, beyond the first FREE_RUNS */
    FREE_RUNS = 1024,
    RUNS_PER_PIECE = 256,
};

/* ---- Counts ---- */

bool compact_counts_pay(const sk_active *active) {
    return active->words * sizeof(uint64_t) + LEAST_SAVING < active->count * sizeof(uint32_t);
}

PB(CompactCounts) *compact_counts(struct arena *arena, const sk_active *active, struct fault *why) {
    void *bitmap = arena_copy(arena, active->fired, active->words, sizeof *active->fired, why);
    void *counts = bitmap ? arena_copy(arena, active->counts, active->count, active->width, why) : NULL;
    if (!counts)
        return NULL;
    PB(CompactCounts) *message = PB_NEW(arena, compact_counts);
    message->fired = (ProtobufCBinaryData){active->words * sizeof *active->fired, bitmap};
    message->width = active->width;
    message->counts = (ProtobufCBinaryData){active->count * active->width, counts};
    return message;
}

/* ---- Spikes ---- */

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

bool compact_runs_append(struct arena *arena, struct rope *runs, const uint32_t *per_step, size_t steps,
                         const uint32_t *neurons, size_t total) {
    struct page_run found[RUNS_PER_PIECE];
    size_t count = 0, most_bytes = (FREE_RUNS + total / SPIKES_PER_RUN) * sizeof *found;
    for (size_t step = 0; step < steps; step++) {
        for (uint32_t left = per_step[step]; left;) {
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

bool compact_spikes_pay(const struct rope *runs, const struct rope *neurons) {
    return runs->bytes + LEAST_SAVING < neurons->bytes / 2;
}

PB(CompactSpikes) *compact_spikes(struct arena *arena, const struct rope *runs, const struct rope *neurons,
                                  struct rope **ropes, struct fault *why) {
    struct rope halves = *neurons;
    halves.low_halves = true;
    PB(CompactSpikes) *message = PB_NEW(arena, compact_spikes);
    message->runs = rope_array(arena, runs, PB_TYPE(U32), ropes, why);
    const PB(Array) *offsets = message->runs ? rope_array(arena, &halves, PB_TYPE(U8), ropes, why) : NULL;
    if (!offsets)
        return NULL;
    message->offsets = offsets->data;
    return message;
}
