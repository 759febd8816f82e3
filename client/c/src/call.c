/* One call: its memory, the envelope around its request, and the unwrapping of its reply. */
#include "client.h"

#include "compatibility.h"

#include <inttypes.h>
#include <string.h>

enum { LARGEST_CHUNK = 1 << 20 };

spiked_status call_begins(spiked_client *client) {
    if (!client)
        return failure(SPIKED_INVALID, "the client is NULL");
    if (client->step_begun)
        return failure(SPIKED_CONFLICT, "this client has begun a Step: call spiked_finish_step first");
    client->memory = &client->memories[client->memory == client->memories];
    arena_reset(&client->memory->messages);
    return SPIKED_OK;
}

void fail_call(spiked_client *client, spiked_status status) {
    client->status = status;
    longjmp(client->entry, 1);
}

void *allocate_unzeroed(spiked_client *client, size_t count, size_t size) {
    void *taken = count <= SIZE_MAX / size ? arena_take(&client->memory->messages, count * size) : NULL;
    if (!taken)
        FAIL(client, SPIKED_NO_MEMORY, "no memory for %zu items of %zu bytes", count, size);
    return taken;
}

void *allocate(spiked_client *client, size_t count, size_t size) {
    return memset(allocate_unzeroed(client, count, size), 0, count * size);
}

void *new_message(spiked_client *client, const ProtobufCMessageDescriptor *type) {
    void *message = allocate(client, 1, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

size_t chunk_bytes(const spiked_client *client) {
    return client->request_limit / 2 < LARGEST_CHUNK ? client->request_limit / 2 : LARGEST_CHUNK;
}

spiked_status server_failure(const Spiked__V1__Error *error) {
    return failure(error->code ? (spiked_status)error->code : SPIKED_INTERNAL, "%s", error->message);
}

/* These mean the same to a restarted server. Cursors of streams and frames do not. */
static bool only_reads(Spiked__V1__Request__CallCase call) {
    switch (call) {
    case SPIKED__V1__REQUEST__CALL_SERVER_INFO:
    case SPIKED__V1__REQUEST__CALL_ECHO:
    case SPIKED__V1__REQUEST__CALL_USAGE:
    case SPIKED__V1__REQUEST__CALL_LIST_TOKENS:
    case SPIKED__V1__REQUEST__CALL_LIST_GRAPHS:
    case SPIKED__V1__REQUEST__CALL_DESCRIBE_GRAPH:
    case SPIKED__V1__REQUEST__CALL_READ_GRAPH:
    case SPIKED__V1__REQUEST__CALL_LIST_NETWORKS:
    case SPIKED__V1__REQUEST__CALL_DESCRIBE_NETWORK:
    case SPIKED__V1__REQUEST__CALL_READ_STATE:
    case SPIKED__V1__REQUEST__CALL_READ_GAINS:
    case SPIKED__V1__REQUEST__CALL_LIST_STREAMS:
    case SPIKED__V1__REQUEST__CALL_LIST_JOBS:
    case SPIKED__V1__REQUEST__CALL_DESCRIBE_JOB:
    case SPIKED__V1__REQUEST__CALL_READ_JOB:
    case SPIKED__V1__REQUEST__CALL_LIST_SNAPSHOTS:
        return true;
    default:
        return false;
    }
}

typedef struct {
    ProtobufCBuffer base;
    uint8_t *end;
} writer;

static void write_bytes(ProtobufCBuffer *base, size_t bytes, const uint8_t *data) {
    writer *self = (writer *)base;
    if (bytes)
        self->end = mempcpy(self->end, data, bytes);
}

/* Encoded messages merge when joined, so a call that is already encoded just goes before the envelope. */
static void send_request(spiked_client *client, Spiked__V1__Request *request, spiked_array encoded_call) {
    request->client_id = client->id;
    request->sequence = ++client->sequence;
    request->token = (char *)client->options.token;
    size_t bytes = encoded_call.count + spiked__v1__request__get_packed_size(request);
    if (bytes > client->request_limit)
        FAIL(client, SPIKED_LIMIT, "the request has %zu bytes, and the server takes at most %" PRIu64, bytes,
             client->request_limit);
    if (!buffer_reserve(&client->request, CHANNEL_HEADROOM + bytes, 0))
        FAIL(client, SPIKED_NO_MEMORY, "no memory for a request of %zu bytes", bytes);

    /* Packing in place would move each array once for every message around it. */
    writer out = {{write_bytes}, client->request.data + CHANNEL_HEADROOM};
    write_bytes(&out.base, encoded_call.count, encoded_call.data);
    spiked__v1__request__pack_to_buffer(request, &out.base);
    client->request_bytes = bytes;
    client->request_only_reads = only_reads(request->call_case);
    client->request_reads_file = request->call_case == SPIKED__V1__REQUEST__CALL_READ_FILE;
    spiked_status status = exchange_send(client);
    if (status)
        fail_call(client, status);
}

void send_call(spiked_client *client, Spiked__V1__Request__CallCase call, void *message) {
    Spiked__V1__Request request = SPIKED__V1__REQUEST__INIT;
    request.call_case = call;
    request.echo = message; /* the members of a oneof share one pointer */
    send_request(client, &request, (spiked_array){0});
}

static void *allocate_for_reply(void *context, size_t bytes) {
    spiked_client *client = context;
    void *taken = arena_take(&client->memory->reply, bytes);
    if (!taken)
        FAIL(client, SPIKED_NO_MEMORY, "no memory for the reply");
    return taken;
}

void leave_in_arena(void *context, void *pointer) {
    (void)context, (void)pointer;
}

static Spiked__V1__Response *unpack_reply(spiked_client *client, spiked_array reply) {
    arena_reset(&client->memory->reply);
    ProtobufCAllocator allocator = {allocate_for_reply, leave_in_arena, client};
    return spiked__v1__response__unpack(&allocator, reply.count, reply.data);
}

spiked_array read_whole_file(spiked_client *client, const Spiked__V1__File *file) {
    size_t bytes = file->bytes;
    uint8_t *whole = allocate_unzeroed(client, bytes, 1);
    Spiked__V1__ReadFile *read = NEW(client, read_file);
    read->file = file->id;
    while (read->offset < bytes) {
        const Spiked__V1__FileData *piece = RPC(client, READ_FILE, read, FILE_DATA);
        if (!piece->data.len || piece->data.len > bytes - read->offset)
            FAIL(client, SPIKED_PROTOCOL, "the server sent the wrong piece of the file");
        memcpy(whole + read->offset, piece->data.data, piece->data.len);
        read->offset += piece->data.len;
    }
    return spiked_u8(whole, bytes);
}

/* A reply that is too large for one message names a file that holds it. */
static spiked_array receive_reply(spiked_client *client) {
    enum { IN_FILE_TAG = SPIKED__V1__RESPONSE__RESULT_IN_FILE << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED };
    spiked_array reply;
    spiked_status status = exchange_receive(client, &reply);
    if (status)
        fail_call(client, status);
    if (!reply.count || *(const uint8_t *)reply.data != IN_FILE_TAG || client->request_reads_file)
        return reply;
    const Spiked__V1__Response *response = unpack_reply(client, reply);
    return response && response->result_case == SPIKED__V1__RESPONSE__RESULT_IN_FILE
               ? read_whole_file(client, response->in_file)
               : reply;
}

void *receive_result(spiked_client *client, Spiked__V1__Response__ResultCase result) {
    Spiked__V1__Response *response = unpack_reply(client, receive_reply(client));
    const Spiked__V1__Error *error =
        response && response->result_case == SPIKED__V1__RESPONSE__RESULT_ERROR ? response->error : NULL;
    if (error && error->code == SPIKED__V1__ERROR_CODE__ERROR_CODE_UNSUPPORTED)
        FAIL(client, SPIKED_UNSUPPORTED, "%s",
             explain_unsupported(error->message, client->server_version).text);
    if (error)
        fail_call(client, server_failure(error));
    if (!response || response->result_case != result)
        FAIL(client, SPIKED_PROTOCOL, "the server's reply does not answer the request");
    return response->echo;
}

spiked_status spiked_call(spiked_client *client, spiked_array request, spiked_array *response) {
    ENTER(client);
    if (request.type != SPIKED_U8 || !request.data)
        return failure(SPIKED_INVALID, "an encoded request is an array of U8");
    Spiked__V1__Request envelope = SPIKED__V1__REQUEST__INIT;
    send_request(client, &envelope, request);
    spiked_array reply = receive_reply(client);
    arena_reset(&client->memory->reply);
    if (response) /* the channel's buffer would not last through the next call */
        *response =
            spiked_u8(memcpy(allocate_for_reply(client, reply.count), reply.data, reply.count), reply.count);
    return SPIKED_OK;
}
