/* The protocol's typed arrays, and its lists of neurons. What is decoded points into the message, the graph
 * or the arena. A missing array is an empty one, and `what` names the array in a refusal. */
#ifndef SPIKED_DAEMON_CODEC_ARRAY_H
#define SPIKED_DAEMON_CODEC_ARRAY_H

#include "daemon/codec/message.h"
#include "daemon/objects/change.h"

#define TYPE_BIT(type) (1U << PB_TYPE(type))

PB(DataType) type_encode(sk_type type);

size_t array_count(const PB(Array) *array);
const void *array_data(const PB(Array) *array); /* NULL if it is empty */

/* That it holds whole elements of one of these TYPE_BITs. */
bool array_check(const PB(Array) *array, unsigned types, const char *what, struct fault *why);

/* The same, for types that the engine has; with 0, any of those. */
bool values_decode(const PB(Array) *array, unsigned types, const char *what, struct values *values,
                   struct fault *why);

/* U32 or U64 positions, each under `limit`. */
bool indices_decode(struct arena *arena, const PB(Array) *array, uint64_t limit, const char *what,
                    struct indices *indices, struct fault *why);

/* Arrays of values that outlive them, and one with a copy. */
PB(Array) *array_wrap(struct arena *arena, PB(DataType) type, const void *values, size_t count);
PB(Array) *values_encode(struct arena *arena, struct values values);
PB(Array) *indices_encode(struct arena *arena, struct indices indices);
PB(Array) *array_copy(struct arena *arena, PB(DataType) type, const void *values, size_t count,
                      struct fault *why);

/* With a list of ropes, the array may be a mere stand-in that only message_pack can read, and the rope joins
 * the list. With NULL, it is an ordinary array. */
PB(Array) *rope_encode(struct arena *arena, const struct rope *rope, PB(DataType) type, struct rope **ropes,
                       struct fault *why);

/* ---- Neurons ---- */

bool neurons_given(const PB(Neurons) *neurons);
bool neurons_are_all(const PB(Neurons) *neurons);
bool neurons_decode(struct arena *arena, const struct graph *graph, const PB(Neurons) *neurons,
                    struct indices *indices, struct fault *why);

/* How many that would give, or 0 if it would fail. It is quick. */
size_t neurons_count(const struct graph *graph, const PB(Neurons) *neurons);
PB(Neurons) *neurons_encode(struct arena *arena, const struct graph *graph, struct indices indices);

bool pathway_decode(struct arena *arena, const struct graph *graph, const PB(Neurons) *sources,
                    const PB(Neurons) *targets, sk_pathway *pathway, struct fault *why);

#endif
