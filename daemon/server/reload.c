#include "daemon/server/reload.h"

#include "daemon/base/work.h"
#include "daemon/monitor/notify.h"

#include <signal.h>

static void on_hangup(uv_signal_t *handle, int number);

static void reread(void *context) {
    struct reload *reload = context;
    reload->next = config_reread(*reload->present, &reload->problem);
}

static void on_reread(void *context) {
    struct reload *reload = context;
    daemon_config *next = reload->next;
    reload->reading = false;
    if (next) {
        const char *fixed = config_needs_restart(*reload->present, next);
        if (fixed)
            log_warning("a changed setting needs a restart", log_text("setting", fixed));
        config_keep_fixed(next, *reload->present);
        reload->apply(reload->context, next);
        log_set_level(next->log_level);
        log_info("settings reloaded");
    } else {
        log_error("the settings were not reloaded", log_text("cause", reload->problem.text));
    }
    if (!reload->closed)
        notify_send("READY=1");
    if (reload->again)
        on_hangup(&reload->hangup, SIGHUP);
}

static void on_hangup(uv_signal_t *handle, int number) {
    (void)number;
    struct reload *reload = handle->data;
    reload->again = reload->reading;
    if (reload->reading || reload->closed)
        return;
    reload->reading = true;
    notify_reloading();
    work_start(NULL, EFFORT_BRIEF, reread, on_reread, reload);
}

void reload_open(struct reload *reload, daemon_config *const *present, void (*apply)(void *, daemon_config *),
                 void *context) {
    *reload = (struct reload){.present = present, .apply = apply, .context = context};
    uv_signal_init(uv_default_loop(), &reload->hangup);
    reload->hangup.data = reload;
    uv_signal_start(&reload->hangup, on_hangup, SIGHUP);
}

void reload_close(struct reload *reload) {
    reload->closed = true;
    uv_close((uv_handle_t *)&reload->hangup, NULL);
    signal(SIGHUP, SIG_IGN);
}
