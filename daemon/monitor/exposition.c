/* The caller owns the stream. */
#include "daemon/monitor/exposition.h"

#include <string.h>

void expose_family(exposition *out, const char *name, const char *help) {
    const char *suffix = strrchr(name, '_');
    const char *type = suffix && strcmp(suffix, "_total") == 0 ? "counter" : "gauge";
    fprintf(out->text, "# HELP spiked_%s %s\n# TYPE spiked_%s %s\n", name, help, name, type);
    out->family = name;
}

static void write_label_value(FILE *text, const char *value) {
    for (; *value; value++) {
        if (*value == '\\' || *value == '"' || *value == '\n')
            fputc('\\', text);
        fputc(*value == '\n' ? 'n' : *value, text);
    }
}

void expose_sample(exposition *out, double value, const char *const *labels) {
    fprintf(out->text, "spiked_%s", out->family);
    for (size_t i = 0; labels[i]; i += 2) {
        fprintf(out->text, "%c%s=\"", i == 0 ? '{' : ',', labels[i]);
        write_label_value(out->text, labels[i + 1]);
        fputs(labels[i + 2] ? "\"" : "\"}", out->text);
    }
    fprintf(out->text, " %.16g\n", value);
}

void expose_single(exposition *out, const char *name, const char *help, double value) {
    expose_family(out, name, help);
    expose_labelled(out, value, NULL);
}
