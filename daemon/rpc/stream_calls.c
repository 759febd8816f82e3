/* Calls that open, read and list streams. */
#include "daemon/codec/graph.h"
#include "daemon/codec/outputs.h"
#include "daemon/objects/stream.h"
#include "daemon/rpc/access.h"

static void decode_filter(struct call *call) {
    struct stream *stream = (struct stream *)call->created;
    if (stream_reserve(stream, &call->task.fault))
        spike_filter_decode(stream->arena, call_network(call)->graph, call->request->subscribe->neurons,
                            &stream->filter, &call->task.fault);
}

static void attach(struct call *call) {
    struct stream *stream = (struct stream *)call->created;
    stream_attach(stream, call_network(call), call->request->subscribe->lossless,
                  call->access >= ACCESS_CONTROL);
    access_review(call->object); /* which may have changed while the call waited */
    PB(Stream) *reply = CALL_RESULT(call, STREAM, NULL);
    reply->id = stream->object.id;
    reply->epoch = call_network(call)->epoch;
    reply->step = stream->first.step;
    call_finish(call);
}

void handle_subscribe(struct call *call) {
    const PB(Subscribe) *request = call->request->subscribe;
    if (call_create(
            call,
            &stream_new(call->rpc->registry, call->task.user, request->buffer_bytes, request->lease_ms)
                 ->object,
            ""))
        call_work(call, effort_if(request->neurons != NULL), decode_filter, attach);
}

static void reply_data(struct call *call) {
    const struct stream *stream = (struct stream *)call->object;
    const struct stream_read *read = call->state;
    PB(StreamData) *data = CALL_RESULT(call, STREAM_DATA, NULL);
    data->spikes =
        spikes_encode(read->arena, read->first_step, &read->spikes, &call->reply->ropes, &call->task.fault);
    data->next_step = read->next_step;
    data->missed_steps = read->first_step - read->cursor;
    data->missed_spikes = read->missed_spikes;
    data->uncounted = stream->uncounted;
    data->lease_expired = stream->lease_expired;
    data->ended = read->ended;
    call_finish(call);
}

void handle_read_stream(struct call *call) {
    const PB(ReadStream) *request = call->request->read_stream;
    struct stream_read *read = call->state = TASK_NEW(&call->task, struct stream_read);
    *read = (struct stream_read){.cursor = request->step,
                                 .wait_ms = request->wait_ms,
                                 .max_bytes = request->max_bytes,
                                 .acknowledges = call->access >= ACCESS_CONTROL,
                                 .arena = call->reply->arena,
                                 .spikes.compact = request->compact_spikes};
    stream_read((struct stream *)call->object, read, call_then(call, reply_data));
}

static PB(StreamInfo) *stream_encode(struct arena *arena, const struct stream *stream) {
    PB(StreamInfo) *info = PB_NEW(arena, stream_info);
    info->id = stream->object.id;
    info->owner = arena_text(arena, stream->object.owner->name);
    info->network = stream->network_id;
    info->lossless = is_linked(&stream->lossless);
    info->buffer_bytes = stream->buffer_bytes;
    info->buffered_bytes = spike_buffer_bytes(&stream->buffer);
    info->first_step = stream->buffer.head.step;
    info->next_step = stream->buffer.tail.step;
    info->ended = !stream->subscriber;
    info->grants = grants_encode(arena, &stream->object, &info->n_grants);
    return info;
}

void handle_list_streams(struct call *call) {
    PB(StreamList) *list = CALL_RESULT(call, STREAMS, NULL);
    struct object **streams = access_list(call, KIND_STREAM, &list->n_streams);
    PB_LIST(call->reply->arena, list, streams, list->n_streams);
    for (size_t i = 0; i < list->n_streams; i++)
        list->streams[i] = stream_encode(call->reply->arena, (struct stream *)streams[i]);
    call_finish(call);
}
