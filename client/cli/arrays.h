/* Numbers and arrays from the command line and from files. Results are in scratch memory. */
#ifndef SPIKECTL_ARRAYS_H
#define SPIKECTL_ARRAYS_H

#include "session.h"

/* `what` names the argument in a complaint. */
uint64_t parse_whole(const char *text, uint64_t largest, const char *what);
double parse_real(const char *text, const char *what);
/* Whether it is a time, such as 1.5s or 200ms. */
bool is_time(const char *text);
/* A count of steps, or a time that is a whole number of them. */
uint64_t parse_length(const char *text, double dt_ms);

/* "1,2,3", or a file, FILE.npy or @FILE, whose values must all fit `type`. */
spiked_array parse_array(const char *text, spiked_type type);
size_t element_bytes(spiked_type type);
bool is_integer_type(spiked_type type);
double element(spiked_array array, size_t index);

typedef struct {
    spiked_array values; /* row by row */
    size_t shape[3], dimensions;
    bool integers; /* in the file, where booleans do not count as such */
} tensor;

/* npy.c */
bool is_npy(const char *path);
/* A `type` of 0 keeps the file's if it is one of U8 to F64, and is F64 otherwise. */
tensor read_npy(const char *path, spiked_type type);
void write_npy(const char *path, spiked_array array);

/* files.c */
spiked_array read_file(const char *path); /* followed by a NUL */
char *read_text(const char *path);
/* "-" is stdout. */
FILE *create_file(const char *path);
void close_file(FILE *file, const char *path);
void make_folder(const char *path);

#endif
