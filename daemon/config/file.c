/* Reads the configuration file with libconfig and hands each value, as text, to its setting. */
#include "daemon/config/settings.h"

#include <errno.h>
#include <libconfig.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

typedef struct {
    daemon_config *config;
    const char *path;
    config_problem *problem;
    char digits[24];
} reader;

static bool fail_at(reader *reader, const config_setting_t *entry) {
    const char *included = config_setting_source_file(entry);
    return config_refuse(reader->problem, "%s:%u: %s", included ? included : reader->path,
                         config_setting_source_line(entry), reader->problem->text);
}

static bool refuse_form(reader *reader, const config_setting_t *entry, const char *name, const char *form) {
    config_refuse(reader->problem, "%s must be %s", name, form);
    return fail_at(reader, entry);
}

/* NULL, with the problem, unless the entry is one value. */
static const char *text_of(reader *reader, const config_setting_t *entry, const char *name) {
    switch (config_setting_type(entry)) {
    case CONFIG_TYPE_STRING:
        return config_setting_get_string(entry);
    case CONFIG_TYPE_BOOL:
        return config_setting_get_bool(entry) ? "true" : "false";
    case CONFIG_TYPE_INT:
    case CONFIG_TYPE_INT64:
        /* libconfig's versions disagree on whether 0660 is octal. */
        if (strcasecmp(name, "socket_mode") == 0) {
            refuse_form(reader, entry, name, "in quotes, such as \"0660\"");
            return NULL;
        }
        snprintf(reader->digits, sizeof reader->digits, "%lld", config_setting_get_int64(entry));
        return reader->digits;
    default:
        refuse_form(reader, entry, name, "one value: a whole number, true, false or text in quotes");
        return NULL;
    }
}

static bool read_value(reader *reader, const config_setting_t *entry, const char *name) {
    const char *text = text_of(reader, entry, name);
    return text && (setting_apply(reader->config, name, text, reader->problem) || fail_at(reader, entry));
}

static bool read_setting(reader *reader, const config_setting_t *entry) {
    const char *name = config_setting_name(entry);
    if (config_setting_is_scalar(entry))
        return read_value(reader, entry, name);
    if (!setting_is_list(name) || config_setting_is_group(entry))
        return refuse_form(reader, entry, name, "a known setting with one value");
    for (int i = 0; i < config_setting_length(entry); i++)
        if (!read_value(reader, config_setting_get_elem(entry, i), name))
            return false;
    return true;
}

static bool read_limits(reader *reader, const config_setting_t *group, const config_setting_t *skipped,
                        quota_limits *limits) {
    if (!config_setting_is_group(group))
        return refuse_form(reader, group, "quota", "a group, such as { networks = 10; }");
    for (int i = 0; i < config_setting_length(group); i++) {
        const config_setting_t *entry = config_setting_get_elem(group, i);
        if (entry == skipped)
            continue;
        const char *name = config_setting_name(entry), *text = text_of(reader, entry, name);
        if (!text)
            return false;
        if (!quota_setting_apply(limits, name, text, reader->problem))
            return fail_at(reader, entry);
    }
    return true;
}

static bool read_user_quotas(reader *reader, const config_setting_t *list) {
    static const char form[] = "a list, such as ({ user = \"ada\"; networks = 10; })";
    daemon_config *config = reader->config;
    if (!config_setting_is_list(list))
        return refuse_form(reader, list, "user_quotas", form);
    if (!(config->user_quotas = calloc(config_setting_length(list) + 1, sizeof *config->user_quotas)))
        return config_refuse(reader->problem, "out of memory");
    for (int i = 0; i < config_setting_length(list); i++) {
        const config_setting_t *group = config_setting_get_elem(list, i);
        const config_setting_t *user = config_setting_get_member(group, "user");
        const char *name = user ? config_setting_get_string(user) : NULL;
        if (!name || !*name)
            return refuse_form(reader, group, "user_quotas", form);
        if (config_quota(config, name) != &config->default_quota)
            return refuse_form(reader, group, name, "given only once in user_quotas");
        user_quota *quota = &config->user_quotas[i];
        *quota = (user_quota){.user = strdup(name), .limits = config->default_quota};
        if (!quota->user)
            return config_refuse(reader->problem, "out of memory");
        config->user_quota_count++;
        if (!read_limits(reader, group, user, &quota->limits))
            return false;
    }
    return true;
}

static bool read_root(reader *reader, const config_setting_t *root) {
    const config_setting_t *user_quotas = NULL;
    for (int i = 0; i < config_setting_length(root); i++) {
        const config_setting_t *entry = config_setting_get_elem(root, i);
        const char *name = config_setting_name(entry);
        if (strcasecmp(name, "user_quotas") == 0)
            user_quotas = entry; /* read last, since they start from the default quota */
        else if (strcasecmp(name, "quota") == 0
                     ? !read_limits(reader, entry, NULL, &reader->config->default_quota)
                     : !read_setting(reader, entry))
            return false;
    }
    return !user_quotas || read_user_quotas(reader, user_quotas);
}

static bool parse(reader *reader, const char *text) {
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    config_t tree;
    config_init(&tree);
    bool valid = config_read_string(&tree, text)
                     ? read_root(reader, config_root_setting(&tree))
                     : config_refuse(reader->problem, "%s:%d: %s",
                                     config_error_file(&tree) ? config_error_file(&tree) : reader->path,
                                     config_error_line(&tree), config_error_text(&tree));
    config_destroy(&tree);
    return valid;
}

/* A whole text file, from malloc. */
static char *read_text(const char *path, config_problem *problem) {
    FILE *file = fopen(path, "re");
    size_t capacity = 1;
    char *text = malloc(capacity);
    ssize_t length = file && text ? getdelim(&text, &capacity, '\0', file) : -1;
    bool valid = true;
    if (!file || !text || (length < 0 && !feof(file)))
        valid = config_refuse(problem, "cannot read %s: %s", path, strerror(errno));
    else if (length > 0 && text[length - 1] == '\0')
        valid = config_refuse(problem, "%s has a zero byte: save it as UTF-8 text", path);
    else if (length < 0)
        text[0] = '\0';
    if (file)
        fclose(file);
    if (valid)
        return text;
    free(text);
    return NULL;
}

bool config_apply_file(daemon_config *config, const char *path, config_problem *problem) {
    /* libconfig's own reader exits the process if a read fails, which a reload must never do. */
    char *text = read_text(path, problem);
    bool valid = text && parse(&(reader){.config = config, .path = path, .problem = problem}, text);
    free(text);
    return valid;
}
