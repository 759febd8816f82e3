/* Opening and closing a client, which owns its options' strings, its channel and its memory. */
#include "client.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *setting(const char *given, const char *variable) {
    const char *value = given ? given : getenv(variable);
    return value && *value ? value : NULL;
}

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The user's own server or, if there is none, the system's. */
static spiked_status local_address(char *address, size_t capacity) {
    static const char system_socket[] = "/run/spiked/spiked.sock";
    const char *runtime = setting(NULL, "XDG_RUNTIME_DIR");
    char folder[256];
    if (runtime)
        snprintf(folder, sizeof folder, "%s/spiked", runtime);
    else
        snprintf(folder, sizeof folder, "/tmp/spiked-%u", getuid());
    snprintf(address, capacity, "ipc://%s/spiked.sock", folder);
    struct stat found;
    if (access(address + strlen("ipc://"), F_OK) && access(system_socket, F_OK) == 0)
        snprintf(address, capacity, "ipc://%s", system_socket);
    else if (!runtime && lstat(folder, &found) == 0 && found.st_uid != getuid())
        return failure(SPIKED_DENIED, "%s belongs to another user, so a server there is not yours", folder);
    return SPIKED_OK;
}

static bool keep(const char **kept, const char *text) {
    *kept = text ? strdup(text) : NULL;
    return *kept || !text;
}

static spiked_status configure(spiked_client *client, const spiked_options *given) {
    char local[512];
    const char *address = setting(given->address, "SPIKED_ADDRESS");
    if (!address && local_address(local, sizeof local))
        return SPIKED_DENIED;
    address = address ? address : local;
    bool secure = starts_with(address, "tls+tcp://");
    if (!secure && !starts_with(address, "ipc://") && !starts_with(address, "tcp://"))
        return failure(SPIKED_INVALID, "the address '%s' starts with none of ipc://, tcp:// and tls+tcp://",
                       address);

    spiked_options *options = &client->options;
    *options = *given;
    options->through_nng |= secure;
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
