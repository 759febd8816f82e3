/* Calls that advance a network, by request or by its clock, and that follow its spikes. */
#include "convert.h"

#include <inttypes.h>

static void send_step(spiked_client *client, spiked_ref network, const spiked_step_request *request) {
    require(client, request, 1, "request");
    Spiked__V1__Step *call = NEW(client, step);
    call->network = encode_ref(client, network);
    call->steps = request->steps;
    ENCODE_EACH(client, call, changes, request->changes, request->change_count, encode_change);
    call->outputs = encode_query(client, &request->outputs);
    if (request->check_step || request->expected_step) {
        call->has_expected_step_case = SPIKED__V1__STEP__HAS_EXPECTED_STEP_EXPECTED_STEP;
        call->expected_step = request->expected_step;
    }
    SEND(client, STEP, call);
}

static spiked_status receive_step(spiked_client *client, spiked_step_result *result) {
    const Spiked__V1__StepResult *reply = RECEIVE(client, STEP);
    if (result)
        *result = (spiked_step_result){.epoch = reply->epoch,
                                       .first_step = reply->first_step,
                                       .step = reply->step,
                                       .end = (spiked_step_end)reply->end,
                                       .outputs = decode_outputs(client, reply->outputs),
                                       .spike_count = reply->spike_count,
                                       .device_time_ns = reply->device_time_ns};
    if (reply->failure)
        return server_failure(reply->failure);
    if (reply->end == SPIKED__V1__STEP_END__STEP_END_COMPLETE)
        return SPIKED_OK;
    return failure(SPIKED_INCOMPLETE, "the Step ended early, at step %" PRIu64 ": %s", reply->step,
                   reply->end == SPIKED__V1__STEP_END__STEP_END_REPLY_FULL
                       ? "its outputs filled a reply, so step again for the rest"
                       : "it was cancelled");
}

spiked_status spiked_step(spiked_client *client, spiked_ref network, const spiked_step_request *request,
                          spiked_step_result *result) {
    ENTER(client);
    send_step(client, network, request);
    return receive_step(client, result);
}

spiked_status spiked_begin_step(spiked_client *client, spiked_ref network,
                                const spiked_step_request *request) {
    ENTER(client);
    send_step(client, network, request);
    client->step_begun = true;
    return SPIKED_OK;
}

spiked_status spiked_finish_step(spiked_client *client, spiked_step_result *result) {
    if (!client || !client->step_begun)
        return failure(SPIKED_INVALID, "this client has begun no Step");
    client->step_begun = false;
    ENTER(client);
    return receive_step(client, result);
}

spiked_status spiked_cancel_step(spiked_client *client, spiked_ref network, spiked_network_info *info) {
    ENTER(client);
    return return_network(client, RPC(client, CANCEL_STEP, encode_ref(client, network), NETWORK), info);
}

static Spiked__V1__StartClock *encode_clock(spiked_client *client, const spiked_clock *clock) {
    require(client, clock, 1, "clock");
    Spiked__V1__StartClock *message = NEW(client, start_clock);
    message->period_steps = clock->period_steps ? clock->period_steps : 1;
    message->speed = clock->speed;
    message->outputs = encode_query(client, &clock->outputs);
    message->silence_ms = clock->silence_ms;
    message->paused = clock->paused;
    return message;
}

static spiked_status control_clock(spiked_client *client, spiked_ref network,
                                   Spiked__V1__ControlClock__ActionCase action, const spiked_clock *clock,
                                   spiked_network_info *info) {
    ENTER(client);
    Spiked__V1__ControlClock *call = NEW(client, control_clock);
    call->network = encode_ref(client, network);
    call->action_case = action;
    if (action == SPIKED__V1__CONTROL_CLOCK__ACTION_START)
        call->start = encode_clock(client, clock);
    else
        call->pause = NEW(client, empty);
    return return_network(client, RPC(client, CONTROL_CLOCK, call, NETWORK), info);
}

spiked_status spiked_start_clock(spiked_client *client, spiked_ref network, const spiked_clock *clock,
                                 spiked_network_info *info) {
    return control_clock(client, network, SPIKED__V1__CONTROL_CLOCK__ACTION_START, clock, info);
}

spiked_status spiked_pause_clock(spiked_client *client, spiked_ref network, spiked_network_info *info) {
    return control_clock(client, network, SPIKED__V1__CONTROL_CLOCK__ACTION_PAUSE, NULL, info);
}

spiked_status spiked_resume_clock(spiked_client *client, spiked_ref network, spiked_network_info *info) {
    return control_clock(client, network, SPIKED__V1__CONTROL_CLOCK__ACTION_RESUME, NULL, info);
}

spiked_status spiked_stop_clock(spiked_client *client, spiked_ref network, spiked_network_info *info) {
    return control_clock(client, network, SPIKED__V1__CONTROL_CLOCK__ACTION_STOP, NULL, info);
}

static spiked_frame decode_frame(spiked_client *client, const Spiked__V1__Frame *frame) {
    return (spiked_frame){.period = frame->period,
                          .first_step = frame->first_step,
                          .step = frame->step,
                          .due_ns = frame->due_ns,
                          .ready_ns = frame->ready_ns,
                          .missed_deadlines = frame->missed_deadlines,
                          .outputs = decode_outputs(client, frame->outputs)};
}

static Spiked__V1__ReadFrames *encode_cursor(spiked_client *client, const spiked_frame_cursor *cursor,
                                             uint32_t wait_ms) {
    require(client, cursor, 1, "cursor");
    Spiked__V1__ReadFrames *call = NEW(client, read_frames);
    call->period = cursor->period;
    call->latest = cursor->latest;
    call->wait_ms = wait_ms;
    return call;
}

static spiked_status return_frames(spiked_client *client, const Spiked__V1__Frames *reply,
                                   spiked_frame_cursor *cursor, spiked_frames *frames) {
    if (frames) {
        *frames = (spiked_frames){.count = reply->n_frames,
                                  .skipped = reply->skipped,
                                  .clock = decode_clock(reply->clock),
                                  .now_ns = reply->now_ns};
        DECODE_EACH(client, spiked_frame, frames->frames, reply->frames, reply->n_frames, decode_frame);
    }
    cursor->network.epoch = reply->epoch;
    if (reply->n_frames)
        cursor->period = reply->frames[reply->n_frames - 1]->period + 1;
    else if (reply->clock && reply->clock->failure)
        return server_failure(reply->clock->failure);
    return SPIKED_OK;
}

spiked_status spiked_read_frames(spiked_client *client, spiked_frame_cursor *cursor, uint32_t wait_ms,
                                 spiked_frames *frames) {
    ENTER(client);
    Spiked__V1__ReadFrames *call = encode_cursor(client, cursor, wait_ms);
    call->network = encode_ref(client, cursor->network);
    return return_frames(client, RPC(client, READ_FRAMES, call, FRAMES), cursor, frames);
}

spiked_status spiked_answer_frames(spiked_client *client, spiked_frame_cursor *cursor,
                                   const spiked_change *changes, size_t count, spiked_lateness lateness,
                                   uint32_t wait_ms, spiked_landing *landing, spiked_frames *frames) {
    ENTER(client);
    Spiked__V1__ReadFrames *read = encode_cursor(client, cursor, wait_ms);
    return return_frames(client,
                         change_inputs(client, cursor->network, changes, count, lateness, landing, read),
                         cursor, frames);
}

spiked_status spiked_subscribe(spiked_client *client, spiked_ref network, const spiked_subscription *options,
                               spiked_stream *stream) {
    ENTER(client);
    require(client, stream, 1, "stream");
    Spiked__V1__Subscribe *call = NEW(client, subscribe);
    call->network = encode_ref(client, network);
    if (options) {
        refuse_unused(client, options->lease_ms && !options->lossless, "lease_ms", "without `lossless`");
        call->neurons = encode_neurons(client, &options->neurons);
        call->lossless = options->lossless;
        call->lease_ms = options->lease_ms;
        call->buffer_bytes = options->buffer_bytes;
    }
    const Spiked__V1__Stream *reply = RPC(client, SUBSCRIBE, call, STREAM);
    *stream = (spiked_stream){.id = reply->id, .epoch = reply->epoch, .step = reply->step};
    return SPIKED_OK;
}

spiked_status spiked_read_stream(spiked_client *client, spiked_stream *stream, uint32_t wait_ms,
                                 spiked_stream_data *data) {
    ENTER(client);
    require(client, stream, 1, "stream");
    Spiked__V1__ReadStream *call = NEW(client, read_stream);
    call->stream = stream->id;
    call->step = stream->step;
    call->wait_ms = wait_ms;
    call->compact_spikes = true;
    call->max_bytes = stream->max_bytes;
    const Spiked__V1__StreamData *reply = RPC(client, READ_STREAM, call, STREAM_DATA);
    if (data)
        *data = (spiked_stream_data){.spikes = decode_spikes(client, reply->spikes),
                                     .missed_steps = reply->missed_steps,
                                     .missed_spikes = reply->missed_spikes,
                                     .lease_expired = reply->lease_expired,
                                     .ended = reply->ended,
                                     .uncounted = reply->uncounted};
    stream->step = reply->next_step;
    return SPIKED_OK;
}

static spiked_stream_info decode_stream(spiked_client *client, const Spiked__V1__StreamInfo *info) {
    (void)client;
    return (spiked_stream_info){.stream = {.id = info->id, .step = info->first_step},
                                .owner = info->owner,
                                .network = {.id = info->network},
                                .buffer_bytes = info->buffer_bytes,
                                .buffered_bytes = info->buffered_bytes,
                                .lossless = info->lossless,
                                .ended = info->ended};
}

spiked_status spiked_list_streams(spiked_client *client, const spiked_stream_info **streams, size_t *count) {
    ENTER(client);
    const Spiked__V1__StreamList *reply = RPC(client, LIST_STREAMS, NEW(client, empty), STREAMS);
    RETURN_LIST(client, spiked_stream_info, streams, count, reply->streams, reply->n_streams, decode_stream);
}

spiked_status spiked_unsubscribe(spiked_client *client, const spiked_stream *stream) {
    ENTER(client);
    require(client, stream, 1, "stream");
    Spiked__V1__Unsubscribe *call = NEW(client, unsubscribe);
    call->stream = stream->id;
    RPC(client, UNSUBSCRIBE, call, DONE);
    return SPIKED_OK;
}
