/* spikectl: turns the command line into a verb's request, and runs the verb. */
#include "verb.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void set_named_values(const command *self, const char *option, const char *path) {
    size_t position = 0;
    for (const char *text; (text = next_given(self, option, &position));) {
        char *value, *name = split_pair(text, '=', "NAME=VALUE", &value);
        set_field(message_at(self->message, path), name, value, name);
    }
}

void send_and_show(const command *self) {
    json_t *reply = json_message(send_request(self->request));
    json_t *only = json_object_size(reply) == 1 ? json_object_iter_value(json_object_iter(reply)) : NULL;
    show(json_incref(json_is_array(only) && self->verb->shown ? only : reply), self->verb->shown);
    json_decref(reply);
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
                                           .timeout_ms = ceil(timeout * 1000)};
    if (given(self, "--token-file")) {
        settings.connection.token = strtok(read_text(given(self, "--token-file")), " \t\r\n");
        if (!settings.connection.token)
            fail_usage("%s holds no token", given(self, "--token-file"));
    }
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) /* before parsing, whose errors are JSON too */
        settings.json |= strcmp(argv[i], "--json") == 0;
    command self;
    const char *name = parse_command(&self, argc, argv);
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
