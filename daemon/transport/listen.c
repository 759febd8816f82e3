#include "daemon/transport/listen.h"

#include "daemon/base/arena.h"
#include "daemon/base/limits.h"
#include "daemon/users/socket_folder.h"
#include "daemon/users/tls.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { REQUEST_HEADER_BYTES = 64 }; /* nng counts its own header against the limit */

static bool has_scheme(nng_listener listener, const char *prefix) {
    const nng_url *url;
    return nng_listener_get_url(listener, &url) == 0 && strncmp(url->u_scheme, prefix, strlen(prefix)) == 0;
}

bool listener_is_local(nng_listener listener) {
    return has_scheme(listener, "ipc");
}

size_t listener_message_limit(nng_listener listener) {
    return listener_is_local(listener) ? MAX_REQUEST_BYTES : MAX_NETWORK_MESSAGE_BYTES;
}

static bool listen_on(nng_socket socket, const char *address, const daemon_config *config,
                      nng_listener *listener, struct fault *why) {
    config_problem problem;
    int status = nng_listener_create(listener, socket, address);
    if (status == 0)
        status = nng_listener_set_size(*listener, NNG_OPT_RECVMAXSZ,
                                       listener_message_limit(*listener) + REQUEST_HEADER_BYTES);
    if (status == 0)
        status = listener_is_local(*listener)
                     ? nng_listener_set_int(*listener, NNG_OPT_IPC_PERMISSIONS, (int)config->socket_mode)
                     : nng_listener_set_bool(*listener, NNG_OPT_TCP_KEEPALIVE, true);
    if (status == 0 && has_scheme(*listener, "tls") && !tls_prepare_listener(*listener, config, &problem))
        return fail(why, FAULT(INVALID), "%s", problem.text);
    if (status == 0)
        status = nng_listener_start(*listener, 0);
    return status == 0 ||
           fail(why, FAULT(UNAVAILABLE), "cannot listen on %s: %s", address, nng_strerror(status));
}

static void announce(nng_listener listener, const char *address) {
    int port;
    if (!listener_is_local(listener) && nng_listener_get_int(listener, NNG_OPT_TCP_BOUND_PORT, &port) == 0)
        printf("listening on %.*s:%d\n", (int)(strrchr(address, ':') - address), address, port);
    else
        printf("listening on %s\n", address);
}

bool listen_on_all(nng_socket socket, const daemon_config *config, struct fault *why) {
    config_problem problem;
    if (!socket_folder_prepare(config, &problem))
        return fail(why, FAULT(UNAVAILABLE), "%s", problem.text);
    nng_listener *listeners = new_record(config->listen.count * sizeof *listeners);
    bool listening = true;
    for (size_t i = 0; listening && i < config->listen.count; i++)
        listening = listen_on(socket, config->listen.items[i], config, &listeners[i], why);
    for (size_t i = 0; listening && i < config->listen.count; i++)
        announce(listeners[i], config->listen.items[i]);
    fflush(stdout);
    free(listeners);
    return listening;
}
