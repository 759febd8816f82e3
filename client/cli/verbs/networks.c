/* Verbs about networks and their state. */
#include "verb.h"

#include <string.h>

static void create(const command *self) {
    set_model(self, "tick");
    send_and_show(self);
}

static void list(const command *self) {
    json_t *reply = json_message(send_request(self->request)), *networks = json_object_get(reply, "networks");
    for (size_t i = 0; i < json_array_size(networks) && !settings.json; i++) {
        json_t *row = json_array_get(networks, i);
        const char *model = json_object_iter_key(json_object_iter(json_object_get(row, "model")));
        json_object_set_new(row, "model", json_string(model));
        json_object_set(row, "clock", json_object_get(json_object_get(row, "clock"), "state"));
    }
    show(json_incref(networks), "name owner graph model step spikes clock device_bytes");
    json_decref(reply);
}

static void describe(const command *self) {
    const Spiked__V1__NetworkInfo *network = send_request(self->request);
    json_t *shown = json_message(network);
    if (!settings.json && network->model && network->model->kind_case == SPIKED__V1__MODEL__KIND_DESCRIPTION)
        json_object_set_new(shown, "model", json_string("a description; --json shows it"));
    if (!settings.json && network->clock && !network->clock->state)
        json_object_del(shown, "clock");
    if (!settings.json && network->learning && !network->learning->edge_count)
        json_object_del(shown, "learning");
    show(shown, NULL);
}

static void get_state(const command *self) {
    const Spiked__V1__State *state = send_request(self->request);
    const char *folder = given(self, "--to");
    json_t *shown =
        json_pack("{s:o,s:o}", "step", json_count(state->step), "epoch", json_count(state->epoch));
    if (folder)
        make_folder(folder);
    for (size_t i = 0; i < state->n_arrays; i++) {
        const char *name = state->arrays[i]->name, *path = text_of("%s/%s.npy", folder ? folder : "", name);
        if (strchr(name, '/'))
            fail(SPIKED_PROTOCOL, "the server sent an array named %s", name);
        if (folder)
            write_npy(path, array_in(state->arrays[i]->values));
        json_object_set_new(shown, name, folder ? json_string(path) : json_message(state->arrays[i]->values));
    }
    show(shown, NULL);
}

static void set_state(const command *self) {
    const char *name = given(self, "ARRAY"), *chosen = given(self, "--neurons");
    spiked_neurons neurons = chosen ? parse_neurons(chosen) : (spiked_neurons){0};
    spiked_ref network = parse_ref(given(self, "NETWORK"));
    spiked_state present;
    check(spiked_read_state(server(), network, &name, 1, &neurons, &present));
    if (present.count != 1)
        fail(SPIKED_NOT_FOUND, "the network has no array '%s'", name);
    spiked_array like = present.arrays[0].values, values = parse_array(given(self, "VALUES"), like.type);
    if (values.count == 1) {
        size_t size = element_bytes(like.type);
        char *repeated = scratch(like.count, size);
        for (size_t i = 0; i < like.count; i++)
            memcpy(repeated + i * size, values.data, size);
        values = (spiked_array){like.type, repeated, like.count};
    }
    check(spiked_write_state(server(), network, &(spiked_state_array){name, values}, 1, &neurons));
    show(json_object(), NULL);
}

const verb network_verbs[] = {
    {"network create", "Make a network on a graph", .call = "create_network", .run = create,
     .shown = "name graph neurons dt_ms seed step",
     .parameters = {{"NAME", "name", "for the network"},
                    {"GRAPH", "graph", "its wiring"},
                    {"--model NAME", NULL, "tick, the default, or exp_lif"},
                    MODEL_OPTIONS,
                    {"--seed N", "seed", "0"},
                    {"--baseline VALUES", "baseline:f32",
                     "tick: one for each neuron, instead of those drawn"},
                    {"--first-step N", "first_step", "0"}},
     .example = "fly flywire --model exp_lif --set delay_ms=1.0 --seed 7"},
    {"network list", "List networks", .call = "list_networks", .run = list},
    {"network show", "Describe a network, with its inputs, readouts and clock", .call = "describe_network",
     .run = describe, .parameters = {{"NETWORK", "", "its name, OWNER/NAME or id"}}},
    {"network reset", "Go back to the first step, keeping the inputs", .call = "reset_network",
     .shown = "name seed step",
     .parameters = {THE_NETWORK,
                    {"--seed N", "seed", "a new seed"},
                    {"--keep-gains", "keep_gains", "keep what it has learned"},
                    {"--clear-inputs", "clear_inputs", "remove its inputs"}}},
    {"network fork", "Copy a live network, to try another future", .call = "fork_network",
     .shown = "name seed step",
     .parameters = {{"NETWORK", "network", "the one to copy"},
                    {"NAME", "name", "for the copy"},
                    {"--seed N", "seed", "for the copy's random numbers from here on"}}},
    {"network delete", "Delete a network and its snapshots", .call = "delete_network",
     .parameters = {{"NETWORK", "", "its name"}}},
    {"state get", "Read membranes and the rest of a network's state", .call = "read_state", .run = get_state,
     .parameters = {THE_NETWORK,
                    {"[ARRAY...]", "names",
                     "such as membrane (tick), g (exp_lif) or OWNER.FIELD; all by default"},
                    {"--neurons NEURONS", "neurons", "only these"},
                    {"--to FOLDER", NULL, "write each array there as a .npy file"}}},
    {"state set", "Write one array of a network's state", .run = set_state,
     .parameters = {{"NETWORK", NULL, "its name"},
                    {"ARRAY", NULL, "as in state get"},
                    {"VALUES", NULL, "one for each neuron or edge, or one for all"},
                    {"--neurons NEURONS", NULL, "only these"}},
     .example = "fly membrane 0.9 --neurons index:0-9"},
    {0},
};
