/* Writes metrics in Prometheus's text format. */
#ifndef SPIKED_DAEMON_MONITOR_EXPOSITION_H
#define SPIKED_DAEMON_MONITOR_EXPOSITION_H

#include <stdio.h>

typedef struct {
    FILE *text;
    const char *family;
} exposition;

/* Begins the family "spiked_NAME". It is a counter if its name ends in "_total", and a gauge otherwise. */
void expose_family(exposition *out, const char *name, const char *help);

/* A sample of the latest family. `labels` holds names and values in turn and ends with NULL. */
void expose_sample(exposition *out, double value, const char *const *labels);
#define expose_labelled(out, value, ...) expose_sample(out, value, (const char *const[]){__VA_ARGS__, NULL})

/* A family of one sample. */
void expose_single(exposition *out, const char *name, const char *help, double value);

#endif
