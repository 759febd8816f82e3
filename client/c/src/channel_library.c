/* A channel through nng's own REQ socket, which TLS needs. It owns the socket and the latest reply. */
#include "channel.h"
#include "status.h"

#include <nng/nng.h>
#include <nng/protocol/reqrep0/req.h>
#include <nng/supplemental/tls/tls.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    channel base;
    nng_socket socket;
    nng_aio *receiving;
    nng_msg *reply;
    atomic_bool lost;
    pthread_mutex_t lock;
    pthread_cond_t woken;
    bool received; /* under the lock */
} library_channel;

/* nng would reconnect by itself, and hide that the server has restarted. */
static void pipe_changed(nng_pipe pipe, nng_pipe_ev event, void *context) {
    library_channel *self = context;
    if (event == NNG_PIPE_EV_REM_POST)
        self->lost = true;
    else if (self->lost)
        nng_pipe_close(pipe);
}

static void reply_came(void *context) {
    library_channel *self = context;
    pthread_mutex_lock(&self->lock);
    self->received = true;
    pthread_mutex_unlock(&self->lock);
    pthread_cond_signal(&self->woken);
}

static bool wait_a_tick(library_channel *self) {
    uint64_t until_ns = now_ns() + CHANNEL_TICK_MS * UINT64_C(1000000);
    struct timespec until = {.tv_sec = until_ns / 1000000000, .tv_nsec = until_ns % 1000000000};
    pthread_mutex_lock(&self->lock);
    if (!self->received)
        pthread_cond_timedwait(&self->woken, &self->lock, &until);
    bool received = self->received;
    self->received = false;
    pthread_mutex_unlock(&self->lock);
    return received;
}

static spiked_status library_send(channel *base, uint8_t *request, size_t bytes, const patience *wait) {
    library_channel *self = (library_channel *)base;
    for (;;) {
        if (self->lost)
            return failure(SPIKED_DISCONNECTED, "the server closed the connection");
        int error = nng_send(self->socket, request, bytes, 0);
        if (error != NNG_ETIMEDOUT)
            return error ? failure(SPIKED_DISCONNECTED, "%s", nng_strerror(error)) : SPIKED_OK;
        if (patience_check(wait))
            return SPIKED_GAVE_UP;
    }
}

/* A receive that times out abandons its request, so the waiting is done here. */
static spiked_status library_receive(channel *base, spiked_array *reply, const patience *wait) {
    library_channel *self = (library_channel *)base;
    nng_msg_free(self->reply);
    self->reply = NULL;
    nng_recv_aio(self->socket, self->receiving);
    while (!wait_a_tick(self))
        if (patience_check(wait))
            return SPIKED_GAVE_UP;
    int error = nng_aio_result(self->receiving);
    if (error)
        return failure(SPIKED_DISCONNECTED, "%s", nng_strerror(error));
    self->reply = nng_aio_get_msg(self->receiving);
    nng_aio_set_msg(self->receiving, NULL);
    *reply = spiked_u8(nng_msg_body(self->reply), nng_msg_len(self->reply));
    return SPIKED_OK;
}

static bool library_lost(channel *base) {
    return ((library_channel *)base)->lost;
}

static void library_close(channel *base) {
    library_channel *self = (library_channel *)base;
    nng_close(self->socket);
    if (self->receiving) {
        nng_aio_stop(self->receiving);
        nng_msg_free(nng_aio_get_msg(self->receiving));
        nng_aio_free(self->receiving);
    }
    nng_msg_free(self->reply);
    pthread_cond_destroy(&self->woken);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static spiked_status require_certificate(nng_dialer dialer, const char *ca_file) {
    if (!ca_file)
        return failure(SPIKED_INVALID, "TLS needs the certificate of whoever signed the server's: "
                                       "name its file in SPIKED_CA_FILE");
    nng_tls_config *config;
    const nng_url *url;
    int error;
    if ((error = nng_dialer_get_url(dialer, &url)) ||
        (error = nng_tls_config_alloc(&config, NNG_TLS_MODE_CLIENT)))
        return failure(SPIKED_UNSUPPORTED, "cannot set up TLS: %s", nng_strerror(error));
    if (!(error = nng_tls_config_auth_mode(config, NNG_TLS_AUTH_MODE_REQUIRED)) &&
        !(error = nng_tls_config_server_name(config, url->u_hostname)) &&
        !(error = nng_tls_config_ca_file(config, ca_file)))
        error = nng_dialer_set_ptr(dialer, NNG_OPT_TLS_CONFIG, config);
    nng_tls_config_free(config); /* the dialer holds its own reference */

    return error ? failure(SPIKED_INVALID, "cannot use the CA file %s: %s", ca_file, nng_strerror(error))
                 : SPIKED_OK;
}

static int open_socket(library_channel *self) {
    int error;
    if ((error = nng_req0_open(&self->socket)) ||
        (error = nng_aio_alloc(&self->receiving, reply_came, self)) ||
        (error = nng_socket_set_ms(self->socket, NNG_OPT_REQ_RESENDTIME, NNG_DURATION_INFINITE)) ||
        (error = nng_socket_set_ms(self->socket, NNG_OPT_SENDTIMEO, CHANNEL_TICK_MS)) ||
        (error = nng_socket_set_size(self->socket, NNG_OPT_RECVMAXSZ, UINT32_MAX)) ||
        (error = nng_pipe_notify(self->socket, NNG_PIPE_EV_ADD_PRE, pipe_changed, self)))
        return error;
    return nng_pipe_notify(self->socket, NNG_PIPE_EV_REM_POST, pipe_changed, self);
}

static spiked_status dial(library_channel *self, const spiked_options *options) {
    nng_dialer dialer;
    int error = open_socket(self);
    if (error)
        return failure(SPIKED_NO_MEMORY, "%s", nng_strerror(error));
    if ((error = nng_dialer_create(&dialer, self->socket, options->address)))
        return failure(SPIKED_INVALID, "%s", nng_strerror(error));
    bool secure = strncmp(options->address, "tls", strlen("tls")) == 0;
    spiked_status status = secure ? require_certificate(dialer, options->ca_file) : SPIKED_OK;
    if (status)
        return status;
    nng_dialer_set_bool(dialer, NNG_OPT_TCP_KEEPALIVE, true); /* ipc has no such option */
    error = nng_dialer_start(dialer, 0);
    if (error == NNG_EPEERAUTH || error == NNG_ECRYPTO)
        return failure(
            SPIKED_UNAUTHENTICATED,
            "TLS failed (%s): the server's certificate must be for this host name and signed by %s",
            nng_strerror(error), options->ca_file);
    return error ? failure(SPIKED_DISCONNECTED, "%s", nng_strerror(error)) : SPIKED_OK;
}

spiked_status library_channel_open(const patience *wait, channel **opened) {
    library_channel *self = calloc(1, sizeof *self);
    if (!self)
        return failure(SPIKED_NO_MEMORY, "no memory for a connection");
    self->base = (channel){library_send, library_receive, library_lost, library_close};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&self->woken, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&self->lock, NULL);
    spiked_status status = dial(self, wait->options);
    if (status)
        library_close(&self->base);
    else
        *opened = &self->base;
    return status;
}
