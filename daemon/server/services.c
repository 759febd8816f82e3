#include "daemon/server/services.h"

bool services_start(struct server *server, struct fault *why) {
    (void)server, (void)why;
    return true;
}

void services_ready(struct server *server) {
    (void)server;
}

void services_device_failed(struct server *server, struct object *culprit) {
    (void)server, (void)culprit;
}

void services_stop(struct server *server, callback done, void *context) {
    (void)server;
    done(context);
}
