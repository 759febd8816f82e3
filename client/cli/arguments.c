/* Matches the words of the command line to a verb and its parameters, and looks up what was given. */
#include "verb.h"

#include <getopt.h>
#include <string.h>

static bool is_named(const parameter *candidate, const char *name, size_t length) {
    const char *usage = candidate->usage + (*candidate->usage == '[');
    return strcspn(usage, " .]") == length && strncmp(usage, name, length) == 0;
}

const char *next_given(const command *self, const char *name, size_t *position) {
    while (*position < self->count)
        if (is_named(self->arguments[(*position)++].parameter, name, strlen(name)))
            return self->arguments[*position - 1].text;
    return NULL;
}

const char *given(const command *self, const char *name) {
    const char *last = NULL;
    size_t position = 0;
    for (const char *text; (text = next_given(self, name, &position));)
        last = text;
    return last;
}

const char **all_given(const command *self, const char *name, size_t *count) {
    const char **texts = scratch(self->count + 1, sizeof *texts);
    *count = 0;
    for (size_t position = 0; (texts[*count] = next_given(self, name, &position));)
        ++*count;
    return texts;
}

void option_needs(const command *self, const char *option, const char *other) {
    if (given(self, option) && !given(self, other))
        fail_usage("%s has no effect without %s", option, other);
}

double given_real(const command *self, const char *name, double otherwise) {
    return given(self, name) ? parse_real(given(self, name), name) : otherwise;
}

uint64_t given_whole(const command *self, const char *name, uint64_t otherwise) {
    return given(self, name) ? parse_whole(given(self, name), UINT64_MAX, name) : otherwise;
}

char *split_pair(const char *text, char separator, const char *form, char **right) {
    char *left = text_of("%s", text), *middle = strrchr(left, separator);
    if (!middle || middle == left)
        fail_usage("'%s' is not %s", text, form);
    *right = split(middle, separator);
    return left;
}

static bool is_option(const parameter *candidate) {
    return *candidate->usage == '-';
}

static void add_argument(command *self, const parameter *matched, const char *text) {
    self->arguments[self->count].parameter = matched;
    self->arguments[self->count++].text = text;
}

/* What is known part of the way through the command line. */
typedef struct {
    command *command;
    const char *verb_name;
    const parameter *next; /* the one that takes the next word that is no option */
    /* For getopt_long: the common options, and then the verb's. */
    struct option options[2 * MOST_PARAMETERS];
    const parameter *parameters[2 * MOST_PARAMETERS];
    int option_count, common_count;
} parser;

static void learn_options(parser *self, const parameter *each) {
    for (; each->usage; each++) {
        if (!is_option(each))
            continue;
        char *name = text_of("%s", each->usage + strlen("--"));
        int has_value = split(name, ' ') ? required_argument : no_argument;
        self->parameters[self->option_count] = each;
        self->options[self->option_count++] = (struct option){.name = name, .has_arg = has_value};
    }
}

/* It goes by the whole name, since getopt_long takes abbreviations, and --time would pass for --timeout. */
static void take_option(parser *self, const char *word, const char *value) {
    int index = 0, length = strcspn(word, "=");
    while (index < self->option_count && !is_named(self->parameters[index], word, length))
        index++;
    if (index == self->option_count)
        fail_usage("there is no option %s; see spikectl help %s", word, self->verb_name);
    const parameter *option = self->parameters[index];
    if (!value)
        fail_usage("write it as %s", option->usage);
    if (index >= self->common_count && self->options[index].has_arg && !strstr(option->help, REPEATABLE) &&
        given(self->command, text_of("%.*s", length, word)))
        fail_usage("give %s only once", option->usage);
    add_argument(self->command, option, value);
}

static void take_word(parser *self, const char *word) {
    const verb **found = &self->command->verb;
    if (!*self->verb_name && strcmp(word, "help") == 0) {
        take_option(self, "--help", "true");
    } else if (!*found) {
        self->verb_name = text_of("%s%s%s", self->verb_name, *self->verb_name ? " " : "", word);
        while ((*found = next_verb(*found)) && strcmp((*found)->name, self->verb_name) != 0) {
        }
        if (*found)
            learn_options(self, self->next = (*found)->parameters);
    } else if (!self->next->usage || is_option(self->next)) {
        fail_usage("'%s' is one argument too many; see spikectl help %s", word, self->verb_name);
    } else {
        add_argument(self->command, self->next, word);
        self->next += !strstr(self->next->usage, "...");
    }
}

const char *parse_command(command *parsed, int argc, char **argv) {
    /* "-" keeps the words in order, and ":" leaves errors to us. The rest lets -1 and -.5 through whole. */
    static const char short_options[] = "-:h.::0::1::2::3::4::5::6::7::8::9::";
    *parsed = (command){.arguments = scratch(argc, sizeof *parsed->arguments)};
    parser self = {.command = parsed, .verb_name = ""};
    learn_options(&self, common_parameters);
    self.common_count = self.option_count;
    for (int at = optind, code; (code = getopt_long(argc, argv, short_options, self.options, NULL)) != -1;
         at = optind) {
        if (code == 0 || code == 'h')
            take_option(&self, strcmp(argv[at], "-h") == 0 ? "--help" : argv[at], optarg ? optarg : "true");
        else if (code == '?' || code == ':')
            take_option(&self, argv[at], NULL);
        else
            take_word(&self, argv[at]);
    }
    while (optind < argc) /* after "--" */
        take_word(&self, argv[optind++]);
    const parameter *next = self.next;
    if (next && next->usage && !is_option(next) && *next->usage != '[' && !given(parsed, "--help"))
        fail_usage("%s is missing: %s; see spikectl help %s", next->usage, next->help, self.verb_name);
    return self.verb_name;
}
