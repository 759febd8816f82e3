/* The HTTP server owns its handlers. The report is static because nng frees a server, and ends its handlers,
 * some time after the release returns. */
#include "daemon/monitor/endpoint.h"

#include "daemon/log/log.h"

#include <nng/nng.h>

#include <nng/supplemental/http/http.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

struct endpoint {
    nng_http_server *server;
    pthread_mutex_t lock;
    endpoint_report report;
};

static endpoint only = {
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .report = {.ailment = "starting\n", .valid_until = UINT64_MAX},
};

static void respond(nng_aio *aio, uint16_t status, const char *type, const char *body) {
    nng_http_res *response = NULL;
    int failure;
    if ((failure = nng_http_res_alloc(&response)) || (failure = nng_http_res_set_status(response, status)) ||
        (failure = nng_http_res_set_header(response, "Content-Type", type)) ||
        (failure = nng_http_res_copy_data(response, body, strlen(body))))
        nng_http_res_free(response);
    else
        nng_aio_set_output(aio, 0, response);
    nng_aio_finish(aio, failure);
}

static void serve_metrics(nng_aio *aio) {
    pthread_mutex_lock(&only.lock);
    respond(aio, NNG_HTTP_STATUS_OK, "text/plain; version=0.0.4; charset=utf-8",
            only.report.metrics ? only.report.metrics : "\n");
    pthread_mutex_unlock(&only.lock);
}

static void serve_health(nng_aio *aio) {
    pthread_mutex_lock(&only.lock);
    const char *ailment = only.report.ailment;
    if (uv_hrtime() > only.report.valid_until)
        ailment = "the event loop is stuck\n";
    pthread_mutex_unlock(&only.lock);
    respond(aio, ailment ? NNG_HTTP_STATUS_SERVICE_UNAVAILABLE : NNG_HTTP_STATUS_OK, "text/plain",
            ailment ? ailment : "ok\n");
}

static int add_handler(nng_http_server *server, const char *path, void (*serve)(nng_aio *)) {
    nng_http_handler *handler;
    int failure = nng_http_handler_alloc(&handler, path, serve);
    if (failure)
        return failure;
    nng_http_handler_collect_body(handler, true, 1); /* a GET has none, so hold next to none */
    if ((failure = nng_http_server_add_handler(server, handler)))
        nng_http_handler_free(handler);
    return failure;
}

endpoint *endpoint_open(const char *address, struct fault *why) {
    nng_url *url = NULL;
    int failure;
    if ((failure = nng_url_parse(&url, address)) || (failure = nng_http_server_hold(&only.server, url)) ||
        (failure = add_handler(only.server, "/metrics", serve_metrics)) ||
        (failure = add_handler(only.server, "/health", serve_health)) ||
        (failure = nng_http_server_start(only.server))) {
        fail(why, FAULT(UNAVAILABLE), "cannot serve metrics at %s: %s", address, nng_strerror(failure));
        if (only.server)
            nng_http_server_release(only.server);
    } else {
        nng_sockaddr bound = {0};
        nng_http_server_get_addr(only.server, &bound);
        log_info("serving metrics", log_text("address", address),
                 log_count("port", ntohs(bound.s_in.sa_port)));
    }
    if (url)
        nng_url_free(url);
    return failure ? NULL : &only;
}

void endpoint_publish(endpoint *endpoint, endpoint_report report) {
    pthread_mutex_lock(&endpoint->lock);
    free(endpoint->report.metrics);
    endpoint->report = report;
    pthread_mutex_unlock(&endpoint->lock);
}

void endpoint_close(endpoint *endpoint) {
    nng_http_server_stop(endpoint->server);
    nng_http_server_release(endpoint->server);
    endpoint_publish(endpoint, (endpoint_report){0});
}
