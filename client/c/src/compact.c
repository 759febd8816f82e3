/* Expands the compact forms of counts and spikes into the call's memory. */
#include "convert.h"

enum { PAGE_BITS = 16 };

static _Noreturn void malformed(spiked_client *client, const char *what) {
    FAIL(client, SPIKED_PROTOCOL, "the server sent malformed compact %s", what);
}

static void widen(const void *restrict from, size_t count, size_t width, uint64_t *restrict counts) {
    for (size_t i = 0; i < count; i++)
        counts[i] = width == 1   ? ((const uint8_t *)from)[i]
                    : width == 2 ? ((const uint16_t *)from)[i]
                    : width == 4 ? ((const uint32_t *)from)[i]
                                 : ((const uint64_t *)from)[i];
}

void expand_counts(spiked_client *client, const Spiked__V1__CompactCounts *compact, spiked_counts *decoded) {
    size_t width = compact->width, words = compact->fired.len / sizeof(uint64_t);
    if ((width != 1 && width != 2 && width != 4 && width != 8) || compact->counts.len % width ||
        compact->fired.len % sizeof(uint64_t))
        malformed(client, "counts");
    size_t count = compact->counts.len / width, found = 0;
    uint32_t *neurons = allocate_unzeroed(client, count + 64, sizeof *neurons); /* a word may overshoot */
    const uint64_t *fired = (const void *)compact->fired.data;
    for (size_t word = 0; word < words && found <= count; word++)
        for (uint64_t bits = fired[word]; bits; bits &= bits - 1)
            neurons[found++] = (uint32_t)(64 * word) + (uint32_t)__builtin_ctzll(bits);
    if (found != count)
        malformed(client, "counts");
    uint64_t *counts = allocate_unzeroed(client, count, sizeof *counts);
    widen(compact->counts.data, count, width, counts);
    decoded->active_count = count;
    decoded->active_neurons = neurons;
    decoded->active_counts = counts;
}

const uint32_t *expand_spikes(spiked_client *client, const Spiked__V1__CompactSpikes *compact, size_t count) {
    size_t values, done = 0;
    const uint32_t *runs = decode_typed(client, compact->runs, SPIKED_U32, &values);
    const uint16_t *offsets = (const void *)compact->offsets.data;
    if (values % 2 || compact->offsets.len != count * sizeof *offsets)
        malformed(client, "spikes");
    uint32_t *neurons = allocate_unzeroed(client, count, sizeof *neurons);
    for (size_t run = 0; run < values; run += 2) {
        uint32_t base = runs[run] << PAGE_BITS, length = runs[run + 1];
        if (length > count - done)
            malformed(client, "spikes");
        for (size_t end = done + length; done < end; done++)
            neurons[done] = base | offsets[done];
    }
    if (done != count)
        malformed(client, "spikes");
    return neurons;
}
