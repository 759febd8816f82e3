#include "daemon/rpc/retry.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum { MAX_CLIENTS = 1024, MAX_REQUESTS_PER_CLIENT = 256, QUIET_CLIENT_REQUESTS = 2 };
#define CLIENT_BYTES (8 * MIB) /* a client's newest reply is kept whatever its size */
#define USER_BYTES (256 * MIB)
#define CLIENT_QUIET_NS (5 * NS_PER_SECOND)
#define CLIENT_IDLE_NS (600 * NS_PER_SECOND)

struct retry {
    struct link link;
    struct client *client;
    uint64_t sequence;
    PB(Request__CallCase) number;
    struct call *running;
    struct reply *reply; /* NULL while it runs, and once it has been dropped to save memory */
    size_t bytes;
};

struct client {
    struct link link;
    struct link running, answered; /* oldest first */
    size_t answered_count, bytes;
    uint64_t id, highest, forgotten_below, used_ns;
};

struct retry_cache {
    struct link clients; /* latest first */
    size_t client_count, bytes;
    uint64_t thinned_ns;
};

static struct client *client_find(struct retry_cache *cache, uint64_t id) {
    LIST_EACH (at, &cache->clients) {
        if (CONTAINER_OF(at, struct client, link)->id == id)
            return CONTAINER_OF(at, struct client, link);
    }
    return NULL;
}

static struct retry *retry_find(struct link *list, uint64_t sequence) {
    LIST_EACH (at, list) {
        if (CONTAINER_OF(at, struct retry, link)->sequence == sequence)
            return CONTAINER_OF(at, struct retry, link);
    }
    return NULL;
}

static void drop_reply(struct retry_cache *cache, struct retry *retry) {
    if (retry->reply)
        arena_release(retry->reply->arena);
    cache->bytes -= retry->bytes;
    retry->client->bytes -= retry->bytes;
    retry->reply = NULL;
    retry->bytes = 0;
}

static void forget_oldest(struct retry_cache *cache, struct client *client) {
    struct retry *retry = CONTAINER_OF(list_shift(&client->answered), struct retry, link);
    client->answered_count--;
    client->forgotten_below = MAX(client->forgotten_below, retry->sequence + 1);
    drop_reply(cache, retry);
    free(retry);
}

static void client_free(struct retry_cache *cache, struct client *client) {
    while (client->answered_count)
        forget_oldest(cache, client);
    link_remove(&client->link);
    cache->client_count--;
    free(client);
}

/* Most quiet clients have gone for good, and the others can only be missing their last replies. */
static void thin_quiet_clients(struct retry_cache *cache, uint64_t now) {
    if (now - cache->thinned_ns < NS_PER_SECOND)
        return;
    cache->thinned_ns = now;
    LIST_EACH (at, &cache->clients) {
        struct client *client = CONTAINER_OF(at, struct client, link);
        while (client->answered_count > QUIET_CLIENT_REQUESTS && client->used_ns + CLIENT_QUIET_NS < now)
            forget_oldest(cache, client);
    }
}

static void trim(struct retry_cache *cache, struct client *client, const struct retry *newest) {
    thin_quiet_clients(cache, client->used_ns);
    if (client->answered_count > MAX_REQUESTS_PER_CLIENT)
        forget_oldest(cache, client);
    for (struct link *at = client->answered.next; client->bytes - newest->bytes > CLIENT_BYTES; at = at->next)
        drop_reply(cache, CONTAINER_OF(at, struct retry, link));

    for (struct link *at = cache->clients.prev, *earlier; at != &client->link; at = earlier) {
        struct client *other = CONTAINER_OF(at, struct client, link);
        earlier = at->prev;
        if (cache->client_count > MAX_CLIENTS || other->used_ns + CLIENT_IDLE_NS < client->used_ns) {
            if (list_empty(&other->running))
                client_free(cache, other);
        } else if (cache->bytes > USER_BYTES) {
            LIST_EACH (each, &other->answered) {
                drop_reply(cache, CONTAINER_OF(each, struct retry, link));
            }
        } else {
            break;
        }
    }
}

bool retry_intercept(struct call *call) {
    const PB(Request) *request = call->request;
    struct client *client =
        call->task.user->retries ? client_find(call->task.user->retries, request->client_id) : NULL;
    if (!client || request->sequence > client->highest)
        return false;
    struct retry *retry = retry_find(&client->running, request->sequence);
    if (!retry)
        retry = retry_find(&client->answered, request->sequence);
    if (!retry && request->sequence >= client->forgotten_below)
        return false;

    if (retry && retry->number != request->call_case)
        call_refuse(call, FAULT_INVALID, "sequence %" PRIu64 " was used for another request",
                    request->sequence);
    else if (retry && retry->running)
        call_attach(call, retry->running);
    else if (retry && retry->reply)
        call_send(call, retry->reply);
    else
        call_refuse(call, FAULT_CONFLICT,
                    "request %" PRIu64
                    " is too old to repeat: it may have run, and its reply is no longer held",
                    request->sequence);
    return true;
}

void retry_begin(struct call *call) {
    const PB(Request) *request = call->request;
    struct retry_cache *cache = call->task.user->retries;
    if (!cache) {
        cache = call->task.user->retries = new_record(sizeof *cache);
        list_init(&cache->clients);
    }
    struct client *client = client_find(cache, request->client_id);
    if (!client) {
        client = new_record(sizeof *client);
        client->id = request->client_id;
        list_init(&client->running);
        list_init(&client->answered);
        link_after(&cache->clients, &client->link);
        cache->client_count++;
    }
    client->highest = MAX(client->highest, request->sequence);
    client->used_ns = call->received_ns;
    call->retry = new_record(sizeof *call->retry);
    *call->retry = (struct retry){
        .client = client, .sequence = request->sequence, .number = request->call_case, .running = call};
    list_append(&client->running, &call->retry->link);
}

void retry_end(struct call *call, size_t reply_bytes) {
    struct retry_cache *cache = call->task.user->retries;
    struct retry *retry = call->retry;
    struct client *client = retry->client;
    call->retry = NULL;
    link_remove(&retry->link);

    retry->running = NULL;
    retry->reply = call->reply;
    retry->bytes = reply_bytes + arena_bytes(arena_retain(call->reply->arena));
    list_append(&client->answered, &retry->link);
    client->answered_count++;
    client->bytes += retry->bytes;
    cache->bytes += retry->bytes;
    client->used_ns = now_ns();
    link_remove(&client->link);
    link_after(&cache->clients, &client->link);
    trim(cache, client, retry);
}

void rpc_free(struct rpc *rpc) {
    EACH_USER (each, rpc->registry->users) {
        struct retry_cache *cache = user_at(each)->retries;
        if (!cache)
            continue;
        LIST_EACH (at, &cache->clients) {
            client_free(cache, CONTAINER_OF(at, struct client, link));
        }
        free(cache);
    }
}
