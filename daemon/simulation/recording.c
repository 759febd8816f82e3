#include "daemon/simulation/recording.h"

#include <stdlib.h>

struct recording *recording_start(const struct simulation *simulation, struct fault *why) {
    struct arena *arena = arena_new(&simulation->owner->host_memory);
    PB(StoredNetwork) *start = simulation_capture(arena, simulation, why);
    if (!start) {
        arena_release(arena);
        return NULL;
    }
    start->n_pending = 0; /* they are recorded as they land */
    struct recording *recording = new_record(sizeof *recording);
    *recording = (struct recording){.arena = arena,
                                    .start = start,
                                    .bytes = protobuf_c_message_get_packed_size(&start->base),
                                    .end_step = NEVER};
    return recording;
}

bool recording_is_on(const struct recording *recording) {
    return recording && recording->end_step == NEVER;
}

void recording_stop(struct recording *recording, uint64_t step) {
    if (recording_is_on(recording))
        recording->end_step = step;
}

void recording_add(struct recording *recording, const struct change *change) {
    if (!recording_is_on(recording))
        return;
    recording->bytes += arena_bytes(change->arena);
    if (recording->bytes > MAX_RECORDING_BYTES) {
        recording_stop(recording, change->message->at_step);
        return;
    }
    recording->changes =
        grow_records(recording->changes, recording->count, &recording->capacity, sizeof *recording->changes);
    recording->changes[recording->count++] = change->message;
    arena_keep(recording->arena, change->arena);
}

void recording_free(struct recording *recording) {
    if (!recording)
        return;
    arena_release(recording->arena);
    free(recording->changes);
    free(recording);
}

PB(StoredNetwork) *recording_capture(struct arena *arena, const struct recording *recording,
                                     uint64_t present_step, struct fault *why) {
    PB(StoredNetwork) *stored = arena_record(arena, sizeof *stored);
    *stored = *recording->start;
    stored->n_pending = recording->count;
    stored->pending =
        arena_copy(arena, recording->changes, recording->count, sizeof *recording->changes, why);
    stored->end_step = recording_is_on(recording) ? present_step : recording->end_step;
    arena_keep(arena, recording->arena);
    return stored->pending ? stored : NULL;
}
