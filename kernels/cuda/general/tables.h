/* What a described network's kernel is given. Its code depends on the program alone: every size, address and
 * value is here. docs/general-gpu.md defines the terms. */
#ifndef SPIKED_KERNELS_CUDA_GENERAL_TABLES_H
#define SPIKED_KERNELS_CUDA_GENERAL_TABLES_H

#include "kernels/compile/code.h"
#include "kernels/compile/description.h"
#include "kernels/cuda/run.h"

#define SK_GPU_TILE 32
#define SK_GPU_MOST_THREADS 768
#define SK_GPU_MOST_BLOCKS 256
#define SK_GPU_MOST_INLINE 4 /* entries in the word that one block sends another */
#define SK_GPU_WORD_BITS 61  /* of that word, for the count and the entries */
#define SK_GPU_OUTBOX 512
#define SK_GPU_COMMON 64 /* values that the neurons of a population have in common */

/* Tiles are dealt to the blocks in turn. A block has `slots` places for neurons, and each of those has
 * `senders / slots` places for events that edges wait for. */
typedef struct {
    uint32_t blocks, tiles, slots, senders;
} sk_gpu_shape;

typedef struct {
    uint32_t block, slot;
} sk_gpu_home;

SK_INLINE sk_gpu_home sk_gpu_home_of(const sk_gpu_shape *shape, uint32_t first_tile, uint32_t position) {
    uint32_t tile = first_tile + position / SK_GPU_TILE;
    sk_gpu_home home = {tile % shape->blocks, tile / shape->blocks * SK_GPU_TILE + position % SK_GPU_TILE};
    return home;
}

/* One event of a population. */
typedef struct {
    uint32_t first_tile, channel;
} sk_gpu_source;

/* Its number for one neuron, over all blocks. */
SK_INLINE uint64_t sk_gpu_sender_of(const sk_gpu_shape *shape, sk_gpu_source source, uint32_t position) {
    sk_gpu_home home = sk_gpu_home_of(shape, source.first_tile, position);
    return (uint64_t)home.block * shape->senders + (source.channel * shape->slots + home.slot);
}

typedef struct {
    uint32_t first_tile, count, first_neuron, routine;
    const uint32_t *neurons;
    const uint64_t *operands;
} sk_gpu_population;

/* A circle of bits for each sender, one for each step. */
typedef struct {
    uint32_t *words;
    uint32_t last_plane; /* one less than a power of two */
} sk_gpu_history;

SK_INLINE uint32_t *sk_gpu_history_word(const sk_gpu_shape *shape, const sk_gpu_history *history,
                                        uint64_t sender, uint32_t clock) {
    return history->words + (uint64_t)(clock / 32 & history->last_plane) * shape->blocks * shape->senders +
           sender;
}

/* A field's values, for code that is not generated. */
typedef struct {
    const void *data;
    uint32_t type, count;
} sk_gpu_array;

SK_INLINE sk_value sk_gpu_value_at(const sk_gpu_array *array, uint64_t k) {
    sk_value value;
    if (array->type == SK_FIELD_F64)
        value.real = ((const double *)array->data)[k];
    else if (array->type == SK_FIELD_F32)
        value.real = ((const float *)array->data)[k];
    else if (array->type == SK_FIELD_I32)
        value.integer = ((const int32_t *)array->data)[k];
    else if (array->type == SK_FIELD_I64)
        value.integer = ((const int64_t *)array->data)[k];
    else
        value.integer = ((const uint8_t *)array->data)[k];
    return value;
}

/* How many steps after its event an edge is due. Without data, that is `least` for every edge. */
typedef struct {
    sk_gpu_array delays;
    uint32_t lag, least, most;
} sk_gpu_ages;

SK_INLINE uint32_t sk_gpu_age_of(const sk_gpu_ages *ages, uint32_t edge) {
    return ages->delays.data ? (uint32_t)sk_gpu_value_at(&ages->delays, edge).integer + ages->lag
                             : ages->least;
}

/* What an event does along one edge. `place` is the cell, counted from the event's row of the ring, times
 * four, plus the kind. A wide amount's extra word is its high half. A mark's value is its bit in a row of
 * marks, and its extra word is its age times 32 plus its bit in the cell. */
typedef struct __attribute__((aligned(8))) {
    uint32_t value, place;
} sk_gpu_record;

enum { SK_GPU_NARROW, SK_GPU_WIDE, SK_GPU_MARK };

#define SK_GPU_WIDE_COLUMN 0x80000000U

typedef struct {
    uint32_t *starts; /* of each sender's segment for each block, and one more; NULL without records */
    sk_gpu_record *records;
    uint32_t *extras; /* NULL if all are narrow */
    uint32_t *rings;  /* for each block, `rows` of `width` cells */
    uint32_t *marks;  /* `rows` of `mark_words` */
    uint32_t rows, width, mark_words;
    uint32_t least_lanes; /* that share a segment, as a power of two */
} sk_gpu_delivery;

/* A neuron's first word in a stage's marks. It has its words to itself. */
SK_INLINE uint32_t sk_gpu_first_mark_word(const uint32_t *starts, uint32_t position) {
    return starts[position] / 32 + position;
}

typedef struct {
    uint64_t *inboxes; /* by the round's parity, the reader and the writer */
    uint64_t *spills;  /* by parity and writer, `spill_room` each */
    uint32_t spill_room;
    uint32_t sender_bits, entry_bits; /* an entry is a sender in its block, and above that a step */
    uint32_t direct;                  /* so many of a block's entries do not spill */
} sk_gpu_exchange;

/* Something that a whole block does between two phases: a stage over edges, a serial stage, or a barrier. */
typedef struct {
    uint32_t routine; /* SK_NONE for a barrier */
    uint32_t every, phase;
    uint32_t count; /* of elements */
    const uint64_t *operands;
    sk_gpu_population owners;
    const uint32_t *i, *j;
    const uint32_t *starts, *edges; /* each owner's edges, ascending */

    const uint8_t *had; /* for a stage over neurons that have an event */
    const uint32_t *senders;
    sk_gpu_source source;
    sk_gpu_ages ages;
    uint32_t column, first_mark_word;
} sk_gpu_action;

typedef struct {
    uint32_t first_action, end_action; /* that come before it */
    uint32_t reach;                    /* how many phases may run after an exchange just before it */
} sk_gpu_phase;

/* A field in memory, and which block sees each element's value at the end of a step: that of the neuron, of
 * the edge's end in `ends`, or block 0 if `first_tile` is SK_NONE. */
typedef struct {
    sk_gpu_array values;
    uint32_t field, first_tile;
    const uint32_t *ends;
} sk_gpu_watch;

typedef enum { SK_GPU_PROBE_FIXED, SK_GPU_PROBE_HELD, SK_GPU_PROBE_EXPOSED } sk_gpu_probe_kind;

typedef struct {
    sk_gpu_watch watch;
    uint32_t index, element;  /* as the client gave it, and in the field */
    uint32_t kind, own_field; /* counted from its population's first */
} sk_gpu_probe;

/* Where a block stood at its last exchange, or at the end of a slice. The clock counts steps since the last
 * load. */
typedef struct {
    uint64_t round;
    uint32_t clock, row;
} sk_gpu_progress;

/* A value that is not finite. Of several, the greatest is the one to report; 0 is none. */
SK_INLINE uint64_t sk_gpu_fault(uint32_t offset, uint32_t field, uint32_t element) {
    return ~((uint64_t)offset << 45 | (uint64_t)field << 30 | element);
}

typedef struct {
    uint32_t block, entry;
} sk_gpu_letter;

/* The population of the tile that a warp has in hand. Registers are too few for what its neurons share. */
typedef struct {
    sk_gpu_population population;
    sk_value common[SK_GPU_COMMON];
} sk_gpu_warp;

typedef struct {
    sk_cuda_run run;
    double dt_ms;
    sk_gpu_shape shape;
    sk_gpu_history history;
    sk_gpu_delivery delivery;
    sk_gpu_exchange exchange;
    const uint32_t *tile_populations;
    const sk_gpu_population *populations;
    const sk_gpu_phase *phases;
    const sk_gpu_action *actions;
    const sk_gpu_watch *watches; /* the exposed fields that must stay finite */
    const sk_gpu_probe *probes;
    sk_gpu_progress *progress;
    unsigned long long *fault;
    uint64_t *host_fault;
    uint32_t watch_count;
    uint32_t probe_kinds; /* a bit for each that the slice has */
    uint32_t probe_phase; /* the first step, modulo the probes' period */
    bool ring_is_shared, has_timed_events, was_faulty;
} sk_gpu_args;

/* The start of a block's shared memory. Its ring follows, if that fits. */
typedef struct __attribute__((aligned(16))) {
    uint32_t sent, queued, spilling, most_spilled, listed, wants_stop, stops, marks_left, barriers,
        first_clock;
    uint64_t started, next_look;
    sk_gpu_progress exchanged;
    sk_gpu_args member; /* in a team */
    sk_gpu_warp warps[SK_GPU_MOST_THREADS / SK_GPU_TILE];
    uint32_t outbox[SK_GPU_OUTBOX];
    sk_gpu_letter spilled[SK_GPU_MOST_BLOCKS]; /* the entry is how many */
    union {
        sk_gpu_letter queue[SK_GPU_MOST_BLOCKS * SK_GPU_MOST_INLINE];
        uint32_t list[SK_GPU_MOST_THREADS];
    };
} sk_gpu_shared;

#endif
