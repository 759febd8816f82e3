/* Owns the server and its folder, and stands in for the transport, whose own object the linker then omits. */
#include "tests/fuzz/harness.h"

#include "daemon/scheduler/scheduler.h"
#include "daemon/storage/folder.h"
#include "daemon/transport/transport.h"

#include <fcntl.h>
#include <ftw.h>
#include <sched.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/time.h>
#include <unistd.h>

enum { PATIENCE_MS = 2, MAX_TURNS = 12 };

#define REQUIRE(condition)                                                  \
    do {                                                                    \
        if (!(condition)) {                                                 \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
            abort();                                                        \
        }                                                                   \
    } while (0)

struct transport {
    receiver receive;
    void *context;
    struct link open; /* exchanges */
    struct peer peer;
};

static struct server server;
static struct transport stand_in;
static int folder = -1;

int __wrap_gettimeofday(struct timeval *now, void *zone) {
    (void)zone;
    *now = (struct timeval){0};
    return 0;
}

/* Stopping polls with a timer, whose waits would be most of an input's time. */
void __real_timer_start(struct timer *timer, uint64_t ms);
void __wrap_timer_start(struct timer *timer, uint64_t ms) {
    if (timer == server.shutdown)
        sched_yield();
    __real_timer_start(timer, timer == server.shutdown ? 0 : ms);
}

int __wrap_fsync(int descriptor) {
    (void)descriptor;
    return 0;
}

int __wrap_fdatasync(int descriptor) {
    return __wrap_fsync(descriptor);
}

struct transport *transport_open(uv_loop_t *loop, receiver receive, void *context, struct fault *why) {
    (void)loop, (void)why;
    stand_in = (struct transport){.receive = receive, .context = context};
    list_init(&stand_in.open);
    return &stand_in;
}

bool transport_listen(struct transport *transport, const daemon_config *config, struct fault *why) {
    (void)transport, (void)config, (void)why;
    return true;
}

void transport_poll(struct transport *transport) {
    (void)transport;
}

size_t transport_peer_count(const struct transport *transport) {
    (void)transport;
    return 0;
}

void transport_close(struct transport *transport) {
    (void)transport;
    REQUIRE(list_empty(&stand_in.open));
}

bool exchange_claim(struct exchange *exchange, const char *user, struct fault *why) {
    (void)exchange, (void)user, (void)why;
    return true;
}

void exchange_drop(struct exchange *exchange) {
    link_remove(&exchange->link);
    nng_msg_free(exchange->request);
    free(exchange);
}

void exchange_reply(struct exchange *exchange, nng_msg *reply) {
    PB(Response) *response = spiked__v1__response__unpack(NULL, nng_msg_len(reply), nng_msg_body(reply));
    REQUIRE(response && response->result_case);
    bool refused = response->result_case == PB_ENUM(RESPONSE__RESULT_ERROR);
    REQUIRE(!refused || (response->error->code && *response->error->message));
    if (refused)
        fprintf(stderr, "refused: %s\n", response->error->message); /* seen when one input is run by hand */
    spiked__v1__response__free_unpacked(response, NULL);
    nng_msg_free(reply);
    exchange_drop(exchange);
}

bool next_piece(struct section *input, struct section *piece) {
    const uint8_t *at = input->data;
    if (input->bytes < 2)
        return false;
    *piece = (struct section){at + 2, MIN((size_t)(at[0] | at[1] << 8), input->bytes - 2)};
    *input = (struct section){at + 2 + piece->bytes, input->bytes - 2 - piece->bytes};
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type;
    return place->level ? remove(path) : 0;
}

/* In the working folder, which the driver makes for each run. */
int harness_empty_folder(void) {
    if (folder < 0) {
        mkdir("fuzz-state", 0700);
        folder = open("fuzz-state", O_RDONLY | O_DIRECTORY);
    }
    REQUIRE(nftw("fuzz-state", remove_entry, 4, FTW_DEPTH | FTW_PHYS) == 0);
    return folder;
}

bool harness_start(void) {
    static char *arguments[] = {"spiked",
                                "--backend=cpu",
                                "--threads=1",
                                "--device-memory=16M",
                                "--state=fuzz-state",
                                "--log-level=error",
                                NULL};
    int status;
    daemon_config *config =
        config_from_command_line(sizeof arguments / sizeof *arguments - 1, arguments, &status);
    REQUIRE(config && sodium_init() >= 0);
    config->default_quota =
        (quota_limits){.host_memory = 36 * MIB, .disk = MIB, .networks = 4, .queued_requests = 8};
    struct fault why = {0};
    return server_start(&server, config, &why);
}

struct server *harness_server(void) {
    return &server;
}

static void give_up(void *waiting) {
    *(bool *)waiting = false;
    uv_stop(uv_default_loop());
}

void harness_request(const char *user, struct section request) {
    struct exchange *exchange = new_record(sizeof *exchange);
    snprintf(stand_in.peer.user, sizeof stand_in.peer.user, "%s", user);
    exchange->peer = &stand_in.peer;
    REQUIRE(nng_msg_alloc(&exchange->request, 0) == 0 &&
            nng_msg_append(exchange->request, request.data, request.bytes) == 0);
    size_t open_before = server.rpc.open_calls;
    list_append(&stand_in.open, &exchange->link);
    stand_in.receive(stand_in.context, exchange);

    bool waiting = true;
    struct timer *patience = timer_new(give_up, &waiting);
    uv_update_time(uv_default_loop());
    timer_start(patience, PATIENCE_MS);
    for (int turns = 0; server.rpc.open_calls > open_before; turns++) {
        bool working = work_under_way() || scheduler_oldest(&server.scheduler);
        if (!waiting && (!working || turns > MAX_TURNS))
            break;
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    }
    timer_free(patience);
}

void harness_stop(void) {
    server_stop(&server);
    while (uv_run(uv_default_loop(), UV_RUN_DEFAULT))
        continue;
    if (stand_in.peer.on_close)
        stand_in.peer.on_close(stand_in.peer.context);
    stand_in.peer.on_close = NULL;
    EACH_USER (at, &server.users) {
        const struct user *user = user_at(at);
        REQUIRE(user->open_calls == 0 && user->disk.used == 0 && user_device_bytes(&server.users, user) == 0);
    }
    REQUIRE(!server.scheduler.device_failed);
    server_free(&server);
    REQUIRE(uv_loop_close(uv_default_loop()) == 0);
}
