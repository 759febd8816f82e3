/* A verb is a row of a table, from which its parsing, its help and usually its request all follow. */
#ifndef SPIKECTL_VERB_H
#define SPIKECTL_VERB_H

#include "arrays.h"
#include "fields.h"
#include "neurons.h"
#include "show.h"

typedef struct {
    /* "NAME", "[NAME]" or "[NAME...]" by position; "--flag"; or "--option VALUE". A verb's GRAPH or
     * NETWORK is called its subject: any NEURONS are looked up there. */
    const char *usage;
    /* The field of the call that it sets (see set_field), with "=false" for a flag that clears one. "" is the
     * call's message itself, and NULL leaves the argument to the verb's `run`. */
    const char *field;
    const char *help;
} parameter;

/* clang-format off */
#define THE_NETWORK {"NETWORK", "network", "its name"}
#define MODEL_OPTIONS \
    {"--description FILE", NULL, "in place of --model: a file from Python's Description.save"}, \
    {"--set PARAMETER=X", NULL, "a constant of the model, or a description's OWNER.FIELD" REPEATABLE}
/* clang-format on */
/* Ends the help of an option that may be given more than once. */
#define REPEATABLE "; may be repeated"

typedef struct command command;

enum { MOST_PARAMETERS = 24 };

typedef struct {
    const char *name, *summary;
    const char *call;    /* the member of Request.call that the parameters fill in */
    const char *presets; /* fields set first, as "path" or "path=value", separated by spaces */
    parameter parameters[MOST_PARAMETERS];
    void (*run)(const command *self); /* if NULL, `send_and_show` */
    const char *shown;                /* as in `show` */
    const char *example;
} verb;

struct command {
    const verb *verb;
    Spiked__V1__Request *request;
    void *message; /* the call's */
    struct {
        const parameter *parameter;
        const char *text;
    } * arguments;
    size_t count;
};

/* arguments.c */
/* Returns the words that name the verb, or that were meant to if there is no such verb. */
const char *parse_command(command *parsed, int argc, char **argv);
/* The text given for a parameter, named by its usage's first word, or NULL. A flag's is "true". */
const char *given(const command *self, const char *name);
/* The same for each time it was given; start with *position at 0. */
const char *next_given(const command *self, const char *name, size_t *position);
const char **all_given(const command *self, const char *name, size_t *count);
/* Refuses `option` unless `other` is given too. */
void option_needs(const command *self, const char *option, const char *other);
double given_real(const command *self, const char *name, double otherwise);
uint64_t given_whole(const command *self, const char *name, uint64_t otherwise);
/* Splits "LEFT=RIGHT" at the last `separator`, returning the left. `form` is for the complaint. */
char *split_pair(const char *text, char separator, const char *form, char **right);

/* main.c */
/* Sets each `option NAME=VALUE` as a field of the message at `path`. */
void set_named_values(const command *self, const char *option, const char *path);
void send_and_show(const command *self);

/* models.c */
/* Fills in "model" from --model or --description, and --set. */
void set_model(const command *self, const char *otherwise);

/* Each table ends with a verb that has no name. */
extern const verb server_verbs[], graph_verbs[], network_verbs[], input_verbs[], step_verbs[], clock_verbs[],
    learning_verbs[], job_verbs[], storage_verbs[], watch_verbs[], top_verbs[], trace_verbs[];

/* help.c */
const verb *next_verb(const verb *previous);
/* Of everything if `topic` is "", or of a verb, or of the verbs that start with it. False if there are none.
 */
bool print_help(const char *topic);
extern const parameter common_parameters[];

#endif
