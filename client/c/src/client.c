/* Opening and closing a client, which owns its options' strings, its channel and its memory. */
#include "client.h"

#include "default_socket.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

static const char *setting(const char *given, const char *variable) {
    const char *value = given ? given : getenv(variable);
    return value && *value ? value : NULL;
}

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool keep(const char **kept, const char *text) {
    *kept = text ? strdup(text) : NULL;
    return *kept || !text;
}

static spiked_status configure(spiked_client *client, const spiked_options *given) {
    char local[512];
    const char *address = setting(given->address, "SPIKED_ADDRESS");
    client->default_address = !address;
    if (!address) {
        default_socket_address(local, sizeof local);
        address = local;
    }
    if (!starts_with(address, "tls+tcp://") && !starts_with(address, "ipc://") &&
        !starts_with(address, "tcp://"))
        return failure(SPIKED_INVALID, "the address '%s' starts with none of ipc://, tcp:// and tls+tcp://",
                       address);

    spiked_options *options = &client->options;
    *options = *given;
    options->address = options->token = options->ca_file = NULL;
    if (!keep(&options->address, address) || !keep(&options->token, setting(given->token, "SPIKED_TOKEN")) ||
        !keep(&options->ca_file, setting(given->ca_file, "SPIKED_CA_FILE")))
        return failure(SPIKED_NO_MEMORY, "no memory for a client");
    if (getentropy(&client->id, sizeof client->id))
        return failure(SPIKED_INTERNAL, "cannot draw a client id: %s", strerror(errno));
    return SPIKED_OK;
}

spiked_status spiked_connect(const spiked_options *options, spiked_client **client) {
    if (!client)
        return failure(SPIKED_INVALID, "spiked_connect needs somewhere to put the client");
    *client = calloc(1, sizeof **client);
    if (!*client)
        return failure(SPIKED_NO_MEMORY, "no memory for a client");
    spiked_status status = configure(*client, options ? options : &(spiked_options){0});
    if (!status)
        status = exchange_connect(*client);
    if (status) {
        spiked_close(*client);
        *client = NULL;
    }
    return status;
}

void spiked_close(spiked_client *client) {
    if (!client)
        return;
    exchange_disconnect(client);
    for (size_t i = 0; i < 2; i++) {
        arena_free(&client->memories[i].messages);
        arena_free(&client->memories[i].reply);
    }
    buffer_free(&client->request);
    free((char *)client->options.address);
    free((char *)client->options.token);
    free((char *)client->options.ca_file);
    free(client);
}

const char *spiked_address(const spiked_client *client) {
    return client->options.address;
}
