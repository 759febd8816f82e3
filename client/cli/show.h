/* Output. Every result is first a JSON value, which is printed as it is or laid out for people. */
#ifndef SPIKECTL_SHOW_H
#define SPIKECTL_SHOW_H

#include "session.h"

#include <jansson.h>
#include <protobuf-c/protobuf-c.h>

/* Neuron ids and seeds are strings, as is any count that a double cannot hold: most JSON readers would round.
 */
json_t *json_id(uint64_t id);
json_t *json_count(uint64_t count);
json_t *json_number(double value); /* null unless finite */
json_t *json_array_of(spiked_array array);
json_t *json_message(const void *message);

/* Whether a member or a quota of this name is a size, and such a size as text. */
bool counts_bytes(const char *key);
json_t *json_bytes_for_people(uint64_t bytes);

/* Prints `value` and frees it. For people, `keys` (separated by spaces; NULL for all) picks its members, or
 * the columns if it is a list. */
void show(json_t *value, const char *keys);
void show_error(const char *code, const char *message);
/* Prints text from a user or a server with its control characters made visible. */
void print_text(FILE *stream, const char *text);

/* A view that redraws the terminal. Elsewhere, and with --json, its pictures simply follow one another. */
typedef struct {
    bool live;
    int rows, columns;
} screen;

screen screen_clear(void);
void screen_leave(void);

#endif
