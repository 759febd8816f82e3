/* A change to a network. Requests, clocks, snapshots, recordings and the journal all use this one value, and
 * network_apply applies it.
 *
 * A change lives in an arena of its own, and may point into its network's graph. Once it has been accepted it
 * is only read, so a network and its snapshots share it. */
#ifndef SPIKED_DAEMON_OBJECTS_CHANGE_H
#define SPIKED_DAEMON_OBJECTS_CHANGE_H

#include "daemon/base/tree.h"
#include "daemon/objects/graph.h"

enum change_kind {
    /* Timed changes, which land at a step. */
    CHANGE_DEFINE,
    CHANGE_UPDATE,
    CHANGE_REMOVE,
    CHANGE_REWARD,
    /* Edits, which take effect at once. */
    CHANGE_STATE,
    CHANGE_GAINS,
    CHANGE_LEARNING,
    CHANGE_READOUT,
    CHANGE_RESET,
    CHANGE_CLOCK,
};

enum input_kind {
    INPUT_DRIVE,
    INPUT_PULSE,
    INPUT_VISION,
    INPUT_NOISE,
    INPUT_POISSON,
    INPUT_EVENTS,
    INPUT_SILENCE,
    INPUT_REFRACTORY
};

struct values {
    const void *data;
    size_t count;
    sk_type type;
};

struct image {
    uint32_t width, height, channels;
    struct values pixels; /* U8 or F32 */
};

struct vision {
    struct values x, y, left_eye; /* F32, F32, and U8 or empty */
    double gain;
    const struct image *image; /* NULL for black */
};

struct definition {
    enum input_kind kind;
    sk_input input;
    const struct vision *vision;
    bool has_origin;
    uint32_t most_mentions; /* of any one neuron, at most; only for Poisson input */
    double peak;            /* the greatest value; likewise */
};

struct update {
    struct values values;
    const struct image *image; /* instead, until it has been sampled; the request's */
    uint64_t revision;
    double peak;
    enum input_kind kind; /* of the definition that it was checked against */
    uint32_t neuron_count;
};

struct field_values {
    const char *name;
    struct values values;
};

struct state {
    struct field_values *fields;
    size_t count;
    bool chosen; /* the values are those of `neurons` alone */
    struct indices neurons;
};

struct gains {
    struct indices edges;
    const float *values; /* NULL in a snapshot, whose state has them */
};

struct learning {
    bool chooses; /* otherwise only `frozen` changes */
    struct indices edges;
    sk_learning_rule rule;
    bool frozen;
};

struct readout {
    uint32_t slot;
    bool removed;
    sk_readout_spec spec;
};

struct reset {
    bool has_seed, keep_gains, clear_inputs;
    uint64_t seed;
};

struct change {
    struct arena *arena;
    enum change_kind kind;
    bool is_new;            /* it is being checked, and has not been accepted */
    const char *name;       /* of the input or readout */
    uint64_t step;          /* NEVER, until it is accepted, for the next step to run */
    uint64_t expires_after; /* 0 for never */
    struct tree_node by_time, by_input;
    union {
        struct definition *definition;
        struct update update;
        double reward;
        struct state *state;
        struct gains gains;
        struct learning *learning;
        struct readout *readout;
        struct reset reset;
        struct clock_setting *clock; /* NULL turns it off */
    };
};

/* Any number of timed changes, or one edit. */
struct changes {
    struct change **at;
    size_t count;
};

/* A model with its parameters and first values. It lives in its arena and never changes. */
struct model {
    struct arena *arena;
    sk_params params;
    const sk_first_values *firsts;
    size_t first_count;
    const void *description,
        *outline; /* the codec's, for a described network: whole, and without its arrays */
};

/* Of making a network or batch. */
static inline enum effort making_effort(const sk_params *params) {
    return params->program ? EFFORT_LONG : EFFORT_BRIEF;
}

static inline bool change_is_timed(const struct change *change) {
    return change->kind <= CHANGE_REWARD;
}

/* Its arena begins with room for about `more_bytes` besides the change and its name, which may be NULL. */
struct change *change_new(enum change_kind kind, const char *name, size_t more_bytes, sk_account *payer,
                          struct fault *why);
struct change *change_retain(struct change *change); /* these two accept NULL */
void change_release(struct change *change);

/* Hands the caller's reference, if the change is not NULL, to the arena. Returns the change. */
struct change *change_give(struct arena *arena, struct change *change);

/* A list with room for so many, in the arena, which releases them. */
struct changes *changes_new(struct arena *arena, size_t capacity, struct fault *why);
struct changes *changes_of(struct arena *arena, struct change *change); /* takes it; NULL for NULL */

/* state.c: that the field has one value for each of these neurons. */
bool state_check_choice(const sk_field *field, struct indices neurons, struct fault *why);

/* ---- Inputs' values ---- */

/* What an input is checked against. One that was stored is not held to rules that are newer than it. */
struct input_rules {
    const struct graph *graph;
    const sk_params *params;
    bool stored;
};

const char *input_kind_name(enum input_kind kind);

/* Checks a definition or an update, and samples its image into the arena. */
bool definition_complete(struct arena *arena, struct definition *definition, const struct input_rules *rules,
                         struct fault *why);
bool update_complete(struct change *change, const struct definition *definition,
                     const struct input_rules *rules, struct fault *why);

/* That a definition has no event before the step where it lands. */
bool events_check(const struct change *change, struct fault *why);

/* These two are over all the inputs that are in effect at once. */
bool input_totals_check(size_t entries, size_t values, struct fault *why);
bool poisson_rates_check(const sk_input *inputs, size_t count, const struct input_rules *rules,
                         struct fault *why);
double poisson_limit_hz(const sk_params *params);

/* vision.c: one F32 for each neuron. */
bool vision_check(const struct vision *vision, size_t neurons, struct fault *why);
bool vision_sample(struct arena *arena, const struct vision *vision, const struct image *image, bool stored,
                   struct values *values, struct fault *why);

#endif
