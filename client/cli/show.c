/* Lays JSON values out for people: an object as lines of name and value, and a list of objects as a table.
 * A name's ending gives its unit. */
#include "show.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum { MOST_KEYS = 64, MOST_ITEMS = 16, LONGEST_LINE = 100 };

static bool screen_taken;

void print_text(FILE *stream, const char *text) {
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (at[0] == 0xC2 && at[1] >= 0x80 && at[1] <= 0x9F) /* the C1 controls, in UTF-8 */
            fprintf(stream, "\\x%02x", *++at);
        else if (*at < ' ' || *at == 0x7F)
            fprintf(stream, "\\x%02x", *at);
        else
            fputc(*at, stream);
    }
}

static bool ends_with(const char *text, const char *ending) {
    return strlen(text) >= strlen(ending) && strcmp(text + strlen(text) - strlen(ending), ending) == 0;
}

bool counts_bytes(const char *key) {
    return ends_with(key, "bytes") || ends_with(key, "_memory") || strcmp(key, "disk") == 0;
}

json_t *json_bytes_for_people(uint64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    double scaled = bytes;
    for (; scaled >= 1024 && unit + 1 < COUNT(units); unit++)
        scaled /= 1024;
    return json_sprintf("%.4g %s", scaled, units[unit]);
}

static void print_integer(FILE *stream, const char *key, json_int_t value) {
    if (counts_bytes(key)) {
        json_t *size = json_bytes_for_people(value);
        fputs(json_string_value(size), stream);
        json_decref(size);
    } else if (ends_with(key, "_ns")) {
        fprintf(stream, value < 1e9 ? "%.4g ms" : "%.1f s", value * (value < 1e9 ? 1e-6 : 1e-9));
    } else if (strcmp(key, "unix_time_ms") == 0) {
        char date[32];
        strftime(date, sizeof date, "%F %T", localtime_r(&(time_t){value / 1000}, &(struct tm){0}));
        fputs(date, stream);
    } else {
        fprintf(stream, "%" JSON_INTEGER_FORMAT, value);
    }
}

static void print_label(FILE *stream, const char *key, int width) {
    char label[64];
    snprintf(label, sizeof label, "%s", strcmp(key, "unix_time_ms") == 0 ? "time" : key);
    if (ends_with(label, "_ns"))
        label[strlen(label) - strlen("_ns")] = '\0';
    if (strcmp(label, "device_bytes") == 0)
        strcpy(label, "memory");
    if (ends_with(label, "_bytes"))
        label[strlen(label) - strlen("_bytes")] = '\0';
    for (char *at = label; (at = strchr(at, '_'));)
        *at = ' ';
    print_text(stream, label);
    fprintf(stream, "%*s", width > (int)strlen(label) ? width - (int)strlen(label) : 0, "");
}

static bool is_blank(json_t *value) {
    return !value || json_is_null(value) || json_is_false(value) ||
           (json_is_string(value) && !json_string_length(value)) ||
           (json_is_array(value) && !json_array_size(value));
}

static void print_inline(FILE *stream, const char *key, json_t *value) {
    size_t index = 0;
    const char *name;
    json_t *item;
    if (is_blank(value)) {
        fputc('-', stream);
    } else if (json_is_string(value)) {
        print_text(stream, json_string_value(value));
    } else if (json_is_integer(value)) {
        print_integer(stream, key, json_integer_value(value));
    } else if (json_is_real(value)) {
        fprintf(stream, "%.6g", json_real_value(value));
    } else if (json_is_true(value)) {
        fputs("yes", stream);
    } else if (json_is_array(value)) {
        for (; index < json_array_size(value) && index < MOST_ITEMS; index++) {
            fputs(index ? " " : "", stream);
            print_inline(stream, key, json_array_get(value, index));
        }
        if (index < json_array_size(value))
            fprintf(stream, " ... (%zu in all)", json_array_size(value));
    } else if (json_object_get(value, "epoch") && json_object_get(value, "owner")) { /* a Ref */
        print_inline(stream, key,
                     json_object_get(value, is_blank(json_object_get(value, "name")) ? "id" : "name"));
    } else {
        json_object_foreach(value, name, item) {
            if (is_blank(item))
                continue;
            fputs(index++ ? ", " : "", stream);
            print_label(stream, name, 0);
            fputs(json_is_object(item) ? ": " : " ", stream);
            print_inline(stream, name, item);
        }
    }
}

typedef struct {
    char *text;
    int width;
} cell;

static cell cell_of(const char *key, json_t *value, bool heading) {
    cell made = {0};
    size_t bytes;
    FILE *stream = open_memstream(&made.text, &bytes);
    if (!stream)
        fail(SPIKED_NO_MEMORY, "out of memory");
    if (heading)
        print_label(stream, key, 0);
    else
        print_inline(stream, key, value);
    fclose(stream);
    for (size_t i = 0; i < bytes; i++)
        made.width += (made.text[i] & 0xC0) != 0x80;
    return made;
}

static int width_of(const char *key, json_t *value, bool heading) {
    cell measured = cell_of(key, value, heading);
    free(measured.text);
    return measured.width;
}

typedef struct {
    const char *names[MOST_KEYS];
    size_t count;
    char storage[512];
} key_list;

static void choose_keys(key_list *list, json_t *object, const char *keys) {
    list->count = 0;
    if (keys) {
        snprintf(list->storage, sizeof list->storage, "%s", keys);
        for (char *key = list->storage; key; key = split(key, ' '))
            list->names[list->count++] = key;
        return;
    }
    for (void *at = json_object_iter(object); at && list->count < MOST_KEYS;
         at = json_object_iter_next(object, at))
        list->names[list->count++] = json_object_iter_key(at);
}

static void print_table(json_t *rows, const char *keys, int indent) {
    key_list columns;
    choose_keys(&columns, json_array_get(rows, 0), keys);
    int widths[MOST_KEYS];
    for (size_t column = 0; column < columns.count; column++) {
        const char *key = columns.names[column];
        widths[column] = width_of(key, NULL, true);
        for (size_t row = 0; row < json_array_size(rows); row++) {
            int width = width_of(key, json_object_get(json_array_get(rows, row), key), false);
            widths[column] = width > widths[column] ? width : widths[column];
        }
    }
    for (size_t line = 0; line <= json_array_size(rows); line++) {
        int gap = indent;
        for (size_t column = 0; column < columns.count; column++) {
            const char *key = columns.names[column];
            cell shown = cell_of(key, json_object_get(json_array_get(rows, line - 1), key), line == 0);
            int spare = widths[column] - shown.width;
            bool right = json_is_number(json_object_get(json_array_get(rows, 0), key));
            printf("%*s%s", gap + (right ? spare : 0), "", shown.text);
            gap = 2 + (right ? 0 : spare);
            free(shown.text);
        }
        putchar('\n');
    }
}

static bool is_table(json_t *value) {
    return json_is_object(json_array_get(value, 0));
}

static void print_object(json_t *object, const char *keys, int indent) {
    key_list members;
    choose_keys(&members, object, keys);
    int width = 0;
    for (size_t i = 0; i < members.count; i++) {
        int own =
            is_blank(json_object_get(object, members.names[i])) ? 0 : width_of(members.names[i], NULL, true);
        width = own > width ? own : width;
    }
    for (size_t i = 0; i < members.count; i++) {
        const char *key = members.names[i];
        json_t *value = json_object_get(object, key);
        if (is_blank(value) || (json_is_object(value) && !json_object_size(value)))
            continue;
        bool below = is_table(value) || (json_is_object(value) && width_of(key, value, false) > LONGEST_LINE);
        printf("%*s", indent, "");
        print_label(stdout, key, below ? 0 : width + 2);
        if (!below)
            print_inline(stdout, key, value);
        putchar('\n');
        if (below)
            (is_table(value) ? print_table : print_object)(value, NULL, indent + 2);
    }
}

void show(json_t *value, const char *keys) {
    progress_end();
    if (settings.json) {
        json_dumpf(value, stdout, JSON_ENSURE_ASCII);
        putchar('\n');
    } else if (json_is_array(value)) {
        print_table(value, keys, 0);
    } else {
        print_object(value, keys, 0);
    }
    json_decref(value);
    if (fflush(stdout))
        fail(FILE_ERROR, "cannot write the output: %m");
}

void show_error(const char *code, const char *message) {
    json_t *error =
        settings.json ? json_pack("{s:{s:s,s:s}}", "error", "code", code, "message", message) : NULL;
    if (error) {
        json_dumpf(error, stderr, JSON_ENSURE_ASCII);
        json_decref(error);
    } else {
        fputs("spikectl: ", stderr);
        print_text(stderr, message);
    }
    fputc('\n', stderr);
}

screen screen_clear(void) {
    struct winsize size;
    if (settings.json || ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) || !size.ws_row)
        return (screen){0};
    if (!screen_taken) {
        static char whole_picture[1 << 18]; /* written at once, so that it does not flicker */
        setvbuf(stdout, whole_picture, _IOFBF, sizeof whole_picture);
        fputs("\033[?1049h\033[?25l\033[?7l", stdout); /* the other screen, no cursor, no wrapping */
    }
    screen_taken = true;
    fputs("\033[H\033[J", stdout);
    return (screen){.live = true, .rows = size.ws_row, .columns = size.ws_col};
}

void screen_leave(void) {
    if (screen_taken)
        fputs("\033[?7h\033[?25h\033[?1049l", stdout);
    screen_taken = false;
    fflush(stdout);
}
