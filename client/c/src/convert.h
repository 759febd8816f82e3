/* Between spiked.h's structs and the protocol's messages. Arrays and strings are borrowed, never copied.
 * An encoder gives NULL for something left out, and a decoder takes NULL for it. Both may FAIL. */
#ifndef SPIKED_CLIENT_CONVERT_H
#define SPIKED_CLIENT_CONVERT_H

#include "client.h"

/* Fails if `pointer` is NULL though `count` items are said to be there. */
void require(spiked_client *client, const void *pointer, size_t count, const char *what);
/* Fails if a field was given that would have no effect. `why` ends the sentence "`field` has no effect ...".
 */
void refuse_unused(spiked_client *client, bool given, const char *field, const char *why);

static inline bool array_given(spiked_array array) {
    return array.type || array.data || array.count;
}

static inline bool neurons_given(spiked_neurons neurons) {
    return neurons.by || neurons.data || neurons.count;
}

/* Fills a message's repeated field with `convert(client, item)` of each of `count` structs. */
#define ENCODE_EACH(client, message, field, items, count, convert)    \
    do {                                                              \
        require(client, items, count, #items);                        \
        (message)->n_##field = (count);                               \
        (message)->field = allocate(client, count, sizeof(void *));   \
        for (size_t each = 0; each < (count); each++)                 \
            (message)->field[each] = convert(client, &(items)[each]); \
    } while (0)
/* The reverse: points `to` at `count` structs. */
#define DECODE_EACH(client, type, to, messages, count, convert) \
    do {                                                        \
        type *decoded = allocate(client, count, sizeof(type));  \
        for (size_t each = 0; each < (count); each++)           \
            decoded[each] = convert(client, (messages)[each]);  \
        (to) = decoded;                                         \
    } while (0)
/* The same for a list that a public function returns. */
#define RETURN_LIST(client, type, list, count, messages, message_count, convert)  \
    do {                                                                          \
        if (list)                                                                 \
            DECODE_EACH(client, type, *(list), messages, message_count, convert); \
        if (count)                                                                \
            *(count) = (message_count);                                           \
        return SPIKED_OK;                                                         \
    } while (0)

/* values.c */
size_t type_bytes(spiked_client *client, spiked_type type);
Spiked__V1__Array *encode_array(spiked_client *client, spiked_array array);
char **encode_texts(spiked_client *client, const char *const *texts, size_t count, const char *what);
Spiked__V1__Ref *encode_ref(spiked_client *client, spiked_ref ref);
Spiked__V1__Neurons *encode_neurons(spiked_client *client, const spiked_neurons *neurons);
Spiked__V1__Gains *encode_gains(spiked_client *client, const spiked_gains *gains);
spiked_array decode_array(spiked_client *client, const Spiked__V1__Array *array);
/* The elements of an array that has to be of this type. */
const void *decode_typed(spiked_client *client, const Spiked__V1__Array *array, spiked_type type,
                         size_t *count);
/* Likewise, of an array that has to have `count` elements. */
const void *decode_exactly(spiked_client *client, const Spiked__V1__Array *array, spiked_type type,
                           size_t count);
spiked_ref decode_ref(const Spiked__V1__Ref *ref);
spiked_grant decode_grant(spiked_client *client, const Spiked__V1__Grant *grant);

/* parameters.c */
void *encode_parameters(spiked_client *client, const ProtobufCMessageDescriptor *type,
                        const spiked_parameter *parameters, size_t count);
const spiked_parameter *decode_parameters(spiked_client *client, const void *message, size_t *count);
Spiked__V1__Model *encode_model(spiked_client *client, const spiked_model *model);
spiked_model decode_model(spiked_client *client, const Spiked__V1__Model *model);

/* descriptions.c */
Spiked__V1__Model *encode_model_or_description(spiked_client *client, const spiked_model *model,
                                               spiked_array description);
const spiked_graph *graph_of_populations(spiked_client *client, const char *name, spiked_array file);

/* inputs.c */
Spiked__V1__Input *encode_input(spiked_client *client, const spiked_input *input);
Spiked__V1__InputChange *encode_change(spiked_client *client, const spiked_change *change);
const Spiked__V1__Frames *change_inputs(spiked_client *client, spiked_ref network,
                                        const spiked_change *changes, size_t count, spiked_lateness lateness,
                                        spiked_landing *landing, Spiked__V1__ReadFrames *then_read);

/* outputs.c */
Spiked__V1__CountQuery *encode_count_query(spiked_client *client, const spiked_count_query *query);
Spiked__V1__OutputQuery *encode_query(spiked_client *client, const spiked_query *query);
spiked_spikes decode_spikes(spiked_client *client, const Spiked__V1__Spikes *spikes);
spiked_counts decode_counts(spiked_client *client, const Spiked__V1__Counts *counts);
spiked_vector decode_vector(spiked_client *client, const Spiked__V1__Array *array);
spiked_outputs decode_outputs(spiked_client *client, const Spiked__V1__Outputs *outputs);

/* compact.c */
void expand_counts(spiked_client *client, const Spiked__V1__CompactCounts *compact, spiked_counts *decoded);
const uint32_t *expand_spikes(spiked_client *client, const Spiked__V1__CompactSpikes *compact, size_t count);

/* learning.c */
Spiked__V1__Readout *encode_readout(spiked_client *client, const spiked_readout *readout);
spiked_learning_info decode_learning(spiked_client *client, const Spiked__V1__LearningInfo *learning);

/* networks.c */
spiked_clock_info decode_clock(const Spiked__V1__ClockInfo *clock);
/* Fills in `info`, if it is wanted, and returns SPIKED_OK. */
spiked_status return_network(spiked_client *client, const Spiked__V1__NetworkInfo *network,
                             spiked_network_info *info);

#endif
