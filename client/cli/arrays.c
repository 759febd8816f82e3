/* Numbers as text. A file of them has one to a line, so that no comma is mistaken for another kind of comma.
 */
#include "arrays.h"
#include "show.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

uint64_t parse_whole(const char *text, uint64_t largest, const char *what) {
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (isdigit((unsigned char)*text) && !*end && !errno && value <= largest)
        return value;
    double real = strtod(text, &end);
    bool is_float = isdigit((unsigned char)*text) && !*end && strpbrk(text, ".eE") && !strpbrk(text, "xX");
    /* R writes 100000 as 1e+05. From 1e11 up, spreadsheets write that form with digits missing. */
    if (is_float && real >= 1e11)
        fail_usage("%s: '%s' has been through a float, which changes ids; save them as text", what, text);
    if (is_float && real == floor(real) && real <= largest)
        return real;
    fail_usage("%s: '%s' is not a whole number from 0 to %" PRIu64, what, text, largest);
}

double parse_real(const char *text, const char *what) {
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !isfinite(value))
        fail_usage("%s: '%s' is not a finite number, written like 1500 or -0.25", what, text);
    return value;
}

bool is_time(const char *text) {
    char *unit;
    strtod(text, &unit);
    return unit != text && (strcmp(unit, "s") == 0 || strcmp(unit, "ms") == 0);
}

uint64_t parse_length(const char *text, double dt_ms) {
    if (!is_time(text) && (!*text || text[strspn(text, "0123456789e+")])) /* 2.0 may well mean seconds */
        fail_usage("'%s' is neither a whole number of steps nor a time such as 1.5s or 200ms", text);
    if (!is_time(text))
        return parse_whole(text, UINT64_MAX, "a length");
    char *unit;
    double amount = strtod(text, &unit);
    double steps = amount * (*unit == 's' ? 1000 : 1) / dt_ms;
    if (!(steps >= 0 && steps < 0x1p53) || fabs(steps - round(steps)) > 1e-6)
        fail_usage("%s is not a whole number of steps of %g ms", text, dt_ms);
    return round(steps);
}

size_t element_bytes(spiked_type type) {
    return type == SPIKED_U8                                                ? 1
           : type == SPIKED_U64 || type == SPIKED_I64 || type == SPIKED_F64 ? 8
           : type == SPIKED_U32 || type == SPIKED_I32 || type == SPIKED_F32 ? 4
                                                                            : 2;
}

bool is_integer_type(spiked_type type) {
    return type <= SPIKED_U64 || type == SPIKED_I32 || type == SPIKED_I64;
}

double element(spiked_array array, size_t index) {
    switch (array.type) {
    case SPIKED_U8:
        return ((const uint8_t *)array.data)[index];
    case SPIKED_I16:
        return ((const int16_t *)array.data)[index];
    case SPIKED_U32:
        return ((const uint32_t *)array.data)[index];
    case SPIKED_U64:
        return ((const uint64_t *)array.data)[index];
    case SPIKED_I32:
        return ((const int32_t *)array.data)[index];
    case SPIKED_I64:
        return ((const int64_t *)array.data)[index];
    case SPIKED_F32:
        return ((const float *)array.data)[index];
    case SPIKED_F64:
        return ((const double *)array.data)[index];
    default:
        return NAN;
    }
}

static int64_t parse_signed(const char *text, int64_t largest, const char *what) {
    if (*text != '-')
        return parse_whole(text, largest, what);
    return 0 - parse_whole(text + 1, (uint64_t)largest + 1, text_of("%s, after the minus sign", what));
}

static void append(spiked_array *array, const char *text, const char *what) {
    void *data = (void *)array->data;
    size_t at = array->count++;
    if (array->type == SPIKED_U8)
        ((uint8_t *)data)[at] = parse_whole(text, UINT8_MAX, what);
    else if (array->type == SPIKED_U32)
        ((uint32_t *)data)[at] = parse_whole(text, UINT32_MAX, what);
    else if (array->type == SPIKED_U64)
        ((uint64_t *)data)[at] = parse_whole(text, UINT64_MAX, what);
    else if (array->type == SPIKED_I32)
        ((int32_t *)data)[at] = parse_signed(text, INT32_MAX, what);
    else if (array->type == SPIKED_I64)
        ((int64_t *)data)[at] = parse_signed(text, INT64_MAX, what);
    else if (array->type == SPIKED_F64)
        ((double *)data)[at] = parse_real(text, what);
    else if (array->type == SPIKED_F32 && fabs(parse_real(text, what)) <= FLT_MAX)
        ((float *)data)[at] = parse_real(text, what);
    else
        fail_usage("%s: '%s' does not fit this array's type; give a .npy file", what, text);
}

/* Without the padding, quotes and empty cells that spreadsheets leave around a value. */
static char *trimmed(char *text) {
    static const char around[] = " \t\"',;";
    char *start = text + strspn(text, around);
    if (start > text && start[-1] == ',' && isdigit((unsigned char)*start))
        start--; /* it might be a decimal comma, and must not vanish */
    for (char *end = start + strlen(start); end > start && strchr(around, end[-1]);)
        *--end = '\0';
    return start;
}

/* What spreadsheets, R and Python write where there is no number. */
static bool is_missing_value(const char *line) {
    static const char *const marks[] = {"nan",     "inf",    "infinity", "na",     "n/a",
                                        "null",    "none",   "#n/a",     "#ref!",  "#value!",
                                        "#div/0!", "#name?", "#num!",    "#null!", "#spill!"};
    for (size_t i = 0; i < COUNT(marks); i++)
        if (strcasecmp(line, marks[i]) == 0)
            return true;
    return false;
}

static bool ends_with_number(const char *line) {
    const char *space = strrchr(line, ' ');
    char *end;
    return space && (strtod(space, &end), !*end);
}

static spiked_array read_lines(const char *path, spiked_type type) {
    char *text = read_text(path);
    spiked_array array = {.type = type, .data = scratch(strlen(text) / 2 + 1, element_bytes(type))};
    const char *doubt = NULL; /* about the latest heading */
    for (size_t number = 1; *text; number++) {
        char *line = text, *end = text + strcspn(text, "\r\n"), where[512];
        text = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
        *end = '\0';
        line = trimmed(line);
        snprintf(where, sizeof where, "%s, line %zu", path, number);
        if (is_missing_value(line))
            fail_usage("%s: '%s' stands where a number should be", where, line);
        if (!*line || *line == '#')
            continue;
        if (!array.count && isalpha((unsigned char)*line)) {
            doubt = ends_with_number(line) ? text_of("%s: '%s'", where, line) : NULL;
            if (!settings.json)
                show_error("", text_of("%s: taking '%s' for a heading", where, line));
        } else if (doubt) {
            fail_usage("%s may be a heading or a number; put # before a heading", doubt);
        } else if (strpbrk(line, ",;\t")) {
            fail_usage("%s: '%s' is not one number; put one on each line, with . as the decimal point", where,
                       line);
        } else {
            append(&array, line, where);
        }
    }
    if (!array.count)
        fail_usage("%s holds no numbers", path);
    return array;
}

spiked_array parse_array(const char *text, spiked_type type) {
    if (is_npy(text))
        return read_npy(text, type).values;
    if (*text == '@')
        return read_lines(text + 1, type);
    spiked_array array = {.type = type, .data = scratch(strlen(text) / 2 + 1, element_bytes(type))};
    for (char *item = text_of("%s", text), *rest; item; item = rest) {
        rest = split(item, ',');
        append(&array, item + strspn(item, " "), "a list is N,N,... or FILE.npy or @FILE");
    }
    return array;
}
