/* Gets a request to the server and its reply back, over as many connections as that takes. It owns the
 * channel.
 *
 * A request is sent again unchanged, and the server knows it by its client id and sequence. A restarted
 * server has forgotten those, so a request that changes something is then reported instead of repeated. */
#include "client.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_RETRY_MS = 10000,
    FIRST_PAUSE_MS = 1,
    IDLE_MS = 20,
    MS = 1000000,
    PIECE_ENVELOPE_BYTES = 1024,
    PIECE_BYTES = 4 << 20 /* the server reuses buffers of this size, where larger ones would be fresh pages */
};

static wait_limit wait_limit_for(const spiked_client *client, uint64_t ms) {
    return (wait_limit){&client->options, ms ? now_ns() + ms * MS : 0};
}

void exchange_disconnect(spiked_client *client) {
    if (client->channel)
        channel_close(client->channel);
    client->channel = NULL;
}

/* For the requests that the exchange makes itself. It leaves client->request alone. */
static spiked_status send_aside(spiked_client *client, Spiked__V1__Request *request, const wait_limit *wait) {
    request->token = (char *)client->options.token;
    uint8_t *encoded = malloc(CHANNEL_HEADROOM + spiked__v1__request__get_packed_size(request));
    if (!encoded)
        return failure(SPIKED_NO_MEMORY, "no memory for a request");
    size_t bytes = spiked__v1__request__pack(request, encoded + CHANNEL_HEADROOM);
    spiked_status status = channel_send(client->channel, encoded + CHANNEL_HEADROOM, bytes, wait);
    free(encoded);
    return status;
}

static spiked_status await_done(spiked_client *client, const wait_limit *wait) {
    spiked_array reply;
    spiked_status status = channel_receive(client->channel, &reply, wait);
    if (status)
        return status;
    Spiked__V1__Response *response = spiked__v1__response__unpack(NULL, reply.count, reply.data);
    if (response && response->result_case == SPIKED__V1__RESPONSE__RESULT_ERROR)
        status = server_failure(response->error);
    else if (!response || response->result_case != SPIKED__V1__RESPONSE__RESULT_DONE)
        status = failure(SPIKED_PROTOCOL, "the server did not acknowledge a piece of the request");
    spiked__v1__response__free_unpacked(response, NULL);
    return status;
}

/* Sends client->request, in pieces if the connection takes no message of its size. */
static spiked_status send_request(spiked_client *client, const wait_limit *wait) {
    uint8_t *bytes = client->request.data + CHANNEL_HEADROOM;
    if (client->request_bytes <= client->message_limit)
        return channel_send(client->channel, bytes, client->request_bytes, wait);
    Spiked__V1__Piece piece = SPIKED__V1__PIECE__INIT;
    Spiked__V1__Request request = SPIKED__V1__REQUEST__INIT;
    request.piece = &piece;
    piece.total = client->request_bytes;
    spiked_status status = SPIKED_OK;
    size_t most = client->message_limit - PIECE_ENVELOPE_BYTES;
    for (most = most < PIECE_BYTES ? most : PIECE_BYTES; !status && piece.offset < piece.total;
         piece.offset += most) {
        size_t left = piece.total - piece.offset;
        piece.data = (ProtobufCBinaryData){left < most ? left : most, bytes + piece.offset};
        status = send_aside(client, &request, wait);
        if (!status && left > most)
            status = await_done(client, wait);
    }
    return status;
}

/* Learns which server this is and what it accepts. */
static spiked_status introduce(spiked_client *client, const wait_limit *wait) {
    Spiked__V1__Empty empty = SPIKED__V1__EMPTY__INIT;
    Spiked__V1__Request request = SPIKED__V1__REQUEST__INIT;
    request.call_case = SPIKED__V1__REQUEST__CALL_SERVER_INFO;
    request.server_info = &empty;
    spiked_status status = send_aside(client, &request, wait);
    spiked_array reply;
    if (status || (status = channel_receive(client->channel, &reply, wait)))
        return status;

    Spiked__V1__Response *response = spiked__v1__response__unpack(NULL, reply.count, reply.data);
    if (response && response->result_case == SPIKED__V1__RESPONSE__RESULT_ERROR) {
        status = server_failure(response->error);
    } else if (response && response->result_case == SPIKED__V1__RESPONSE__RESULT_SERVER &&
               response->server->limits && response->server->limits->message_bytes > PIECE_ENVELOPE_BYTES) {
        client->instance = response->server->instance;
        snprintf(client->server_version, sizeof client->server_version, "%s", response->server->version);
        client->request_limit = response->server->limits->request_bytes;
        client->message_limit = response->server->limits->message_bytes;
    } else {
        status = failure(SPIKED_PROTOCOL, "what listens there is not spiked");
    }
    spiked__v1__response__free_unpacked(response, NULL);
    return status;
}

spiked_status exchange_connect(spiked_client *client) {
    const spiked_options *options = &client->options;
    bool hurried = options->timeout_ms && options->timeout_ms < CHANNEL_OPEN_MS;
    wait_limit wait = wait_limit_for(client, hurried ? options->timeout_ms : CHANNEL_OPEN_MS);
    spiked_status status = channel_open(&wait, client->default_address, &client->channel);
    if (!status)
        status = introduce(client, &wait);
    client->last_reply_ns = now_ns();
    if (!status)
        return SPIKED_OK;
    exchange_disconnect(client);
    bool timed_out = status == SPIKED_GAVE_UP && now_ns() > wait.deadline_ns;
    return failure(status == SPIKED_DISCONNECTED || timed_out ? SPIKED_UNREACHABLE : status,
                   "cannot connect to %s: %s", options->address, spiked_error());
}

/* The attempts of one request. */
typedef struct {
    uint64_t until_ns;
    uint32_t pause_ms;
} retries;

/* SPIKED_OK once it is time for another attempt; otherwise spiked_error() is as the last one left it. */
static spiked_status pause_for_retry(spiked_client *client, retries *self, const wait_limit *wait) {
    int32_t retry_ms = client->options.retry_ms ? client->options.retry_ms : DEFAULT_RETRY_MS;
    if (retry_ms < 0 || (self->until_ns && now_ns() > self->until_ns))
        return SPIKED_UNREACHABLE;
    if (!self->until_ns) {
        *self = (retries){now_ns() + (uint64_t)retry_ms * MS, FIRST_PAUSE_MS};
        return SPIKED_OK;
    }
    nanosleep(&(struct timespec){.tv_nsec = (long)self->pause_ms * MS}, NULL);
    self->pause_ms = 2 * self->pause_ms < CHANNEL_TICK_MS ? 2 * self->pause_ms : CHANNEL_TICK_MS;
    return wait_limit_check(wait);
}

/* Unless `instance` is NULL, the request goes to no server but that one. */
static spiked_status deliver(spiked_client *client, retries *attempts, const wait_limit *wait,
                             const uint64_t *instance) {
    for (;;) {
        spiked_status status = client->channel ? SPIKED_OK : exchange_connect(client);
        if (!status && instance && *instance != client->instance)
            return failure(SPIKED_DISCONNECTED, "the server has restarted");
        if (!status)
            status = send_request(client, wait);
        if (!status)
            return SPIKED_OK;
        exchange_disconnect(client);
        bool passing =
            status == SPIKED_DISCONNECTED || status == SPIKED_UNREACHABLE || status == SPIKED_UNAVAILABLE;
        if (!passing || (status = pause_for_retry(client, attempts, wait)))
            return status;
    }
}

spiked_status exchange_send(spiked_client *client) {
    /* Finding out beforehand that a connection has died leaves no doubt about the request. */
    if (client->channel && now_ns() - client->last_reply_ns > (uint64_t)IDLE_MS * MS &&
        channel_lost(client->channel))
        exchange_disconnect(client);
    wait_limit wait = wait_limit_for(client, client->options.timeout_ms);
    return deliver(client, &(retries){0}, &wait, NULL);
}

static spiked_status reply_lost(const spiked_client *client, spiked_status cause) {
    if (client->request_only_reads)
        return failure(cause == SPIKED_UNREACHABLE ? SPIKED_DISCONNECTED : cause,
                       "lost the connection before the reply: %s", spiked_error());
    return failure(
        cause == SPIKED_GAVE_UP ? cause : SPIKED_DISCONNECTED,
        "lost the connection before the reply, so the request may or may not have taken effect: %s",
        spiked_error());
}

/* A server that is stopping refuses every request. One that only reads can wait for its successor. */
static spiked_status check_available(spiked_array reply) {
    enum { ERROR_TAG = SPIKED__V1__RESPONSE__RESULT_ERROR << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED };
    if (!reply.count || *(const uint8_t *)reply.data != ERROR_TAG)
        return SPIKED_OK;
    Spiked__V1__Response *response = spiked__v1__response__unpack(NULL, reply.count, reply.data);
    spiked_status status = SPIKED_OK;
    if (response && response->result_case == SPIKED__V1__RESPONSE__RESULT_ERROR &&
        (spiked_status)response->error->code == SPIKED_UNAVAILABLE)
        status = failure(SPIKED_DISCONNECTED, "%s", response->error->message);
    spiked__v1__response__free_unpacked(response, NULL);
    return status;
}

spiked_status exchange_receive(spiked_client *client, spiked_array *reply) {
    wait_limit wait = wait_limit_for(client, client->options.timeout_ms);
    uint64_t instance = client->instance;
    retries attempts = {0};
    for (;;) {
        uint64_t since_ns = now_ns();
        spiked_status status = channel_receive(client->channel, reply, &wait);
        client->last_reply_ns = now_ns();
        if (!status && client->request_only_reads && client->options.retry_ms >= 0)
            status = check_available(*reply);
        if (!status)
            return SPIKED_OK;
        exchange_disconnect(client);
        if (status != SPIKED_DISCONNECTED)
            return status;
        if (attempts.until_ns && client->last_reply_ns - since_ns > (uint64_t)CHANNEL_OPEN_MS * MS)
            attempts = (retries){0}; /* a long Step may lose several connections, hours apart */
        if ((status = pause_for_retry(client, &attempts, &wait)) ||
            (status = deliver(client, &attempts, &wait, client->request_only_reads ? NULL : &instance)))
            return reply_lost(client, status);
    }
}
