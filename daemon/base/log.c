/* Formats log lines. It owns only the level; stdio's lock keeps lines whole. */
#include "daemon/base/log.h"

#include <jansson.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const struct {
    const char *name, *journal_prefix;
} levels[] = {
    [LOG_LEVEL_ERROR] = {"error", "<3>"},
    [LOG_LEVEL_WARNING] = {"warning", "<4>"},
    [LOG_LEVEL_INFO] = {"info", "<6>"},
    [LOG_LEVEL_DEBUG] = {"debug", "<7>"},
};

static _Atomic log_level threshold = LOG_LEVEL_INFO;

bool log_level_from_name(const char *name, log_level *level) {
    for (log_level candidate = LOG_LEVEL_ERROR; candidate <= LOG_LEVEL_DEBUG; candidate++) {
        if (strcasecmp(name, levels[candidate].name) == 0) {
            *level = candidate;
            return true;
        }
    }
    return false;
}

void log_set_level(log_level level) {
    threshold = level;
}

static json_t *field_value(const log_field *field) {
    if (!field->text)
        return json_integer((json_int_t)field->count);
    json_t *text = json_string(field->text);
    return text ? text : json_string("(not UTF-8)");
}

static json_t *timestamp(void) {
    struct timespec now;
    struct tm utc;
    char seconds[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(seconds, sizeof seconds, "%FT%T", gmtime_r(&now.tv_sec, &utc));
    return json_sprintf("%s.%03ldZ", seconds, now.tv_nsec / 1000000);
}

void log_write(log_level level, const char *event, const log_field *fields) {
    if (level > threshold)
        return;
    json_t *entry = json_pack("{so ss ss}", "time", timestamp(), "level", levels[level].name, "event", event);
    for (const log_field *field = fields; field->key; field++)
        json_object_set_new(entry, field->key, field_value(field));

    /* ASCII only, so that no name can carry control codes to an operator's terminal. */
    char *line = json_dumps(entry, JSON_ENSURE_ASCII);
    const char *prefix = getenv("SPIKED_JOURNAL") ? levels[level].journal_prefix : "";
    fprintf(stderr, "%s%s\n", prefix, line ? line : event);
    free(line);
    json_decref(entry);
}
