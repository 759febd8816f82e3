/* The log: one JSON object a line on standard error, from any thread.
 *
 * An event is a constant sentence. Everything that varies, and so all of users' text, goes in fields:
 *     log_info("network restored", log_text("name", name), log_count("step", step)); */
#ifndef SPIKED_DAEMON_BASE_LOG_H
#define SPIKED_DAEMON_BASE_LOG_H

#include <stdbool.h>
#include <stdint.h>

typedef enum { LOG_LEVEL_ERROR, LOG_LEVEL_WARNING, LOG_LEVEL_INFO, LOG_LEVEL_DEBUG } log_level;

typedef struct {
    const char *key;
    const char *text; /* NULL for a count */
    uint64_t count;
} log_field;

static inline log_field log_text(const char *key, const char *text) {
    return (log_field){.key = key, .text = text ? text : ""};
}

static inline log_field log_count(const char *key, uint64_t count) {
    return (log_field){.key = key, .count = count};
}

bool log_level_from_name(const char *name, log_level *level);
void log_set_level(log_level level);

/* `fields` ends with one that has no key. */
void log_write(log_level level, const char *event, const log_field *fields);

#define LOG_WITH_FIELDS(level, event, ...) log_write(level, event, (const log_field[]){__VA_ARGS__})
#define log_error(...) LOG_WITH_FIELDS(LOG_LEVEL_ERROR, __VA_ARGS__, {0})
#define log_warning(...) LOG_WITH_FIELDS(LOG_LEVEL_WARNING, __VA_ARGS__, {0})
#define log_info(...) LOG_WITH_FIELDS(LOG_LEVEL_INFO, __VA_ARGS__, {0})
#define log_debug(...) LOG_WITH_FIELDS(LOG_LEVEL_DEBUG, __VA_ARGS__, {0})

#endif
