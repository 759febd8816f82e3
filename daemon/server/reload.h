/* Reads the settings again on SIGHUP. */
#ifndef SPIKED_DAEMON_SERVER_RELOAD_H
#define SPIKED_DAEMON_SERVER_RELOAD_H

#include "daemon/config/config.h"

#include <uv.h>

struct reload {
    uv_signal_t hangup;
    daemon_config *const *present;
    void (*apply)(void *context, daemon_config *next); /* takes the config */
    void *context;
    bool reading, again, closed;
    daemon_config *next;
    config_problem problem;
};

void reload_open(struct reload *reload, daemon_config *const *present, void (*apply)(void *, daemon_config *),
                 void *context);
void reload_close(struct reload *reload);

#endif
