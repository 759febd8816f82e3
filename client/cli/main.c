/* spikectl: finds the verb, matches the arguments to its parameters, and runs it. */
#include "verb.h"

#include <stdlib.h>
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

void set_named_values(const command *self, const char *option, const char *path) {
    size_t position = 0;
    for (const char *text; (text = next_given(self, option, &position));) {
        char *value, *name = split_pair(text, '=', "NAME=VALUE", &value);
        set_field(message_at(self->message, path), name, value, name);
    }
}

void set_model(const command *self, const char *otherwise) {
    const char *path = text_of("model.%s", given(self, "--model") ? given(self, "--model") : otherwise);
    message_at(self->message, path);
    set_named_values(self, "--set", path);
}

void send_and_show(const command *self) {
    json_t *reply = json_message(send_request(self->request));
    json_t *only = json_object_size(reply) == 1 ? json_object_iter_value(json_object_iter(reply)) : NULL;
    show(json_incref(json_is_array(only) && self->verb->shown ? only : reply), self->verb->shown);
    json_decref(reply);
}

static bool is_option(const char *word) {
    return strncmp(word, "--", 2) == 0 || strcmp(word, "-h") == 0;
}

static const parameter *find_option(const parameter *parameters, const char *word) {
    for (; parameters && parameters->usage; parameters++)
        if (is_named(parameters, word, strcspn(word, "=")))
            return parameters;
    return NULL;
}

static void add_argument(command *self, const parameter *matched, const char *text) {
    self->arguments[self->count].parameter = matched;
    self->arguments[self->count++].text = text;
}

static char **take_option(command *self, char **words) {
    const char *word = strcmp(*words, "-h") == 0 ? "--help" : *words, *value = strchr(word, '=');
    const parameter *option = find_option(self->verb ? self->verb->parameters : NULL, word);
    if (!option && !(option = find_option(common_parameters, word)))
        fail_usage("there is no option %s; see spikectl help %s", word, self->verb ? self->verb->name : "");
    bool takes_value = strchr(option->usage, ' ');
    if (takes_value ? !value && !words[1] : value != NULL)
        fail_usage("write it as %s", option->usage);
    add_argument(self, option, value ? value + 1 : takes_value ? *++words : "true");
    return words + 1;
}

static const verb *find_verb(const char *name) {
    const verb *found = NULL;
    while ((found = next_verb(found)) && strcmp(found->name, name) != 0) {
    }
    return found;
}

/* Returns the words that name the verb, or that would have. */
static const char *parse(command *self, char **words) {
    const char *name = "";
    const parameter *next = NULL;
    bool options_ended = false;
    while (*words) {
        if (!options_ended && strcmp(*words, "--") == 0) {
            options_ended = *words++;
        } else if (!options_ended && is_option(*words)) {
            words = take_option(self, words);
        } else if (!*name && strcmp(*words, "help") == 0) {
            add_argument(self, find_option(common_parameters, "--help"), *words++);
        } else if (!self->verb) {
            name = text_of("%s%s%s", name, *name ? " " : "", *words++);
            self->verb = find_verb(name);
            next = self->verb ? self->verb->parameters : NULL;
        } else if (!next->usage || is_option(next->usage)) {
            fail_usage("'%s' is one argument too many; see spikectl help %s", *words, name);
        } else {
            add_argument(self, next, *words++);
            next += !strstr(next->usage, "...");
        }
    }
    if (next && next->usage && !is_option(next->usage) && *next->usage != '[' && !given(self, "--help"))
        fail_usage("%s is missing: %s; see spikectl help %s", next->usage, next->help, name);
    return name;
}

static void set_call_field(const command *self, const char *field, const char *text, const char *what) {
    char *path = text_of("%s%s%s", self->verb->call, *field ? "." : "", field), *constant = split(path, '=');
    set_field(self->request, path, constant ? constant : text, what);
}

static void build_request(command *self) {
    if (given(self, "NETWORK") || given(self, "GRAPH"))
        choose_subject(given(self, "NETWORK") ? SPIKED_NETWORK : SPIKED_GRAPH,
                       parse_ref(given(self, given(self, "NETWORK") ? "NETWORK" : "GRAPH")));
    self->request = new_message(&spiked__v1__request__descriptor);
    if (!self->verb->call)
        return;
    self->message = message_at(self->request, self->verb->call);
    for (char *preset = self->verb->presets ? text_of("%s", self->verb->presets) : NULL, *rest; preset;
         preset = rest) {
        rest = split(preset, ' ');
        set_call_field(self, preset, "true", preset);
    }
    for (size_t i = 0; i < self->count; i++) {
        const parameter *matched = self->arguments[i].parameter;
        if (matched->field)
            set_call_field(self, matched->field, self->arguments[i].text, matched->usage);
    }
}

static void configure(const command *self) {
    double timeout = given_real(self, "--timeout", 0);
    if (timeout < 0 || timeout > 1e6)
        fail_usage("--timeout is from 0 to 1000000 seconds");
    settings.connection = (spiked_options){.address = given(self, "--address"),
                                           .ca_file = given(self, "--ca-file"),
                                           .timeout_ms = timeout * 1000};
    if (given(self, "--token-file")) {
        char *token = (char *)read_file(given(self, "--token-file")).data;
        token[strcspn(token, " \r\n")] = '\0';
        settings.connection.token = token;
    }
}

int main(int argc, char **argv) {

    for (int i = 1; i < argc; i++) /* before parsing, whose errors are JSON too */
        settings.json |= strcmp(argv[i], "--json") == 0;
    command self = {.arguments = scratch(argc, sizeof *self.arguments)};
    const char *name = parse(&self, argv + 1);
    if (given(&self, "--version")) {
        printf("spikectl %s\n", spiked_version());
    } else if (!self.verb || given(&self, "--help")) {
        if (!print_help(name))
            fail_usage("there is no verb '%s'; see spikectl help", name);
        if (!given(&self, "--help"))
            fail_usage("choose one of these verbs");
    } else {
        configure(&self);
        build_request(&self);
        (self.verb->run ? self.verb->run : send_and_show)(&self);
    }
    session_end();
    return EXIT_SUCCESS;
}
