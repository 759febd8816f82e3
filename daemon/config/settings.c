/* Each setting's name, form and range, written once for the file and the flags. */
#include "daemon/config/settings.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum { NUMBER, BYTES, MODE, SWITCH, TEXT, TEXTS, DEVICES, BACKEND, LEVEL } setting_form;

typedef struct {
    const char *name;
    setting_form form;
    size_t offset;
    uint64_t min, max;
} setting;

#define MAIN(name, form) #name, form, offsetof(daemon_config, name)
static const setting main_settings[] = {
    {MAIN(listen, TEXTS), 0, 0},
    {MAIN(socket_mode, MODE), 0, 0777},
    {MAIN(allow_plain_tcp, SWITCH), 0, 0},
    {MAIN(tls_certificate, TEXT), 0, 0},
    {MAIN(tls_key, TEXT), 0, 0},
    {MAIN(backend, BACKEND), 0, 0},
    {MAIN(threads, NUMBER), 0, 1024},
    {MAIN(devices, DEVICES), 0, 1023},
    {MAIN(state, TEXT), 0, 0},
    {MAIN(temporary, SWITCH), 0, 0},
    {MAIN(metrics_listen, TEXT), 0, 0},
    {MAIN(log_level, LEVEL), 0, 0},
    {MAIN(device_memory, BYTES), 0, INT64_MAX},
    {MAIN(snapshot_seconds, NUMBER), 0, 31536000},
    {MAIN(overdue_seconds, NUMBER), 1, 86400},
    {MAIN(abandoned_job_seconds, NUMBER), 1, 31536000},
    {MAIN(metrics_users, SWITCH), 0, 0},
    {MAIN(administrators, TEXTS), 0, 0},
    {0},
};

#define QUOTA(name, form) #name, form, offsetof(quota_limits, name)
static const setting quota_settings[] = {
    {QUOTA(device_memory, BYTES), 0, INT64_MAX},
    {QUOTA(host_memory, BYTES), 0, INT64_MAX},
    {QUOTA(disk, BYTES), 0, INT64_MAX},
    {QUOTA(networks, NUMBER), 0, UINT32_MAX},
    {QUOTA(queued_requests, NUMBER), 0, UINT32_MAX},
    {QUOTA(priority_percent, NUMBER), 1, 100},
    {0},
};

bool config_refuse(config_problem *problem, const char *format, ...) {
    config_problem next; /* the arguments may include the present text */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(next.text, sizeof next.text, format, arguments);
    va_end(arguments);
    *problem = next;
    return false;
}

bool text_list_add(text_list *list, const char *text, config_problem *problem) {
    char **items = reallocarray(list->items, list->count + 1, sizeof *items);
    if (items)
        list->items = items;
    if (!items || !(items[list->count] = strdup(text)))
        return config_refuse(problem, "out of memory");
    list->count++;
    return true;
}

void text_list_clear(text_list *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (text_list){0};
}

static const setting *find(const setting *table, const char *name) {
    for (; table->name; table++)
        if (strcasecmp(table->name, name) == 0)
            return table;
    return NULL;
}

static bool refuse_unknown(const setting *table, const char *name, config_problem *problem) {
    config_refuse(problem, "there is no setting \"%.64s\" here; there are %s", name, table->name);
    while ((++table)->name)
        config_refuse(problem, "%s, %s", problem->text, table->name);
    return false;
}

/* K, M, G and T, with or without "iB" or "B", are powers of 1024, as in systemd's units. 0 if unknown. */
static uint64_t unit_bytes(const char *unit) {
    static const char letters[] = "KMGT";
    unit += strspn(unit, " ");
    if (!*unit || strcasecmp(unit, "B") == 0)
        return 1;
    const char *letter = strchr(letters, toupper((unsigned char)*unit++));
    if (!letter || (*unit && strcasecmp(unit, "B") != 0 && strcasecmp(unit, "iB") != 0))
        return 0;
    return UINT64_C(1) << (10 * (letter - letters + 1));
}

static bool parse_number(const setting *setting, const char *text, uint64_t *value, config_problem *problem) {
    char *rest;
    errno = 0;
    uint64_t number = strtoull(text, &rest, setting->form == MODE ? 8 : 10);
    uint64_t unit = setting->form == BYTES ? unit_bytes(rest) : !*rest;
    if (isdigit((unsigned char)*text) && !errno && unit && number >= setting->min &&
        number <= setting->max / unit) {
        *value = number * unit;
        return true;
    }
    if (setting->form == BYTES)
        return config_refuse(problem, "%s must be a whole number of bytes, K, M, G or T, not \"%s\"",
                             setting->name, text);
    if (setting->form == MODE)
        return config_refuse(problem, "%s must be octal, such as \"0660\", not \"%s\"", setting->name, text);
    return config_refuse(problem, "%s must be a whole number from %" PRIu64 " to %" PRIu64 ", not \"%s\"",
                         setting->name, setting->min, setting->max, text);
}

static bool add_device(daemon_config *config, const setting *setting, const char *text,
                       config_problem *problem) {
    uint64_t ordinal = 0;
    if (!parse_number(setting, text, &ordinal, problem))
        return false;
    for (size_t i = 0; i < config->device_count; i++)
        if (config->devices[i] == (int)ordinal)
            return config_refuse(problem, "device %s is given twice", text);
    if (config->device_count == CONFIG_MAX_DEVICES)
        return config_refuse(problem, "there may be at most %d devices", CONFIG_MAX_DEVICES);
    config->devices[config->device_count++] = (int)ordinal;
    return true;
}

static bool parse_backend(const char *text, backend_choice *backend, config_problem *problem) {
    static const char *const names[] = {"auto", "cpu", "cuda"};
    for (backend_choice choice = BACKEND_AUTO; choice <= BACKEND_CUDA; choice++) {
        if (strcasecmp(text, names[choice]) == 0) {
            *backend = choice;
            return true;
        }
    }
    return config_refuse(problem, "backend must be auto, cpu or cuda, not \"%s\"", text);
}

static bool apply(const setting *table, void *target, const char *name, const char *text,
                  config_problem *problem) {
    const setting *setting = find(table, name);
    if (!setting)
        return refuse_unknown(table, name, problem);
    if (!*text)
        return config_refuse(problem, "%s may not be empty", setting->name);
    void *field = (char *)target + setting->offset;
    switch (setting->form) {
    case SWITCH:
        *(bool *)field = strcasecmp(text, "true") == 0;
        return *(bool *)field || strcasecmp(text, "false") == 0 ||
               config_refuse(problem, "%s must be true or false, not \"%s\"", setting->name, text);
    case TEXT:
        free(*(char **)field);
        return (*(char **)field = strdup(text)) || config_refuse(problem, "out of memory");
    case TEXTS:
        return text_list_add(field, text, problem);
    case DEVICES:
        return add_device(target, setting, text, problem);
    case BACKEND:
        return parse_backend(text, field, problem);
    case LEVEL:
        return log_level_from_name(text, field) ||
               config_refuse(problem, "log_level must be error, warning, info or debug, not \"%s\"", text);
    default:
        return parse_number(setting, text, field, problem);
    }
}

bool setting_apply(daemon_config *config, const char *name, const char *text, config_problem *problem) {
    return apply(main_settings, config, name, text, problem);
}

bool quota_setting_apply(quota_limits *limits, const char *name, const char *text, config_problem *problem) {
    return apply(quota_settings, limits, name, text, problem);
}

bool setting_is_list(const char *name) {
    const setting *setting = find(main_settings, name);
    return setting && (setting->form == TEXTS || setting->form == DEVICES);
}

void setting_clear_list(daemon_config *config, const char *name) {
    const setting *setting = find(main_settings, name);
    if (setting->form == DEVICES)
        config->device_count = 0;
    else
        text_list_clear((text_list *)((char *)config + setting->offset));
}
