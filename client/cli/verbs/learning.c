/* Verbs about readouts, gains and learning. */
#include "verb.h"

#include <string.h>

#define LEARNING .call = "set_learning", .shown = "edge_count frozen rule"

static spiked_array rounded_to_bf16(spiked_array f32) {
    uint16_t *rounded = scratch(f32.count, sizeof *rounded);
    for (size_t i = 0; i < f32.count; i++) {
        uint32_t bits;
        memcpy(&bits, (const float *)f32.data + i, sizeof bits);
        bool is_nan = (bits & 0x7FFFFFFF) > 0x7F800000;
        rounded[i] = is_nan ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16; /* ties to even */
    }
    return (spiked_array){SPIKED_BF16, rounded, f32.count};
}

static spiked_array read_weights(const command *self, const char *text) {
    if (!is_npy(text))
        return parse_array(text, SPIKED_F32);
    tensor matrix = read_npy(text, 0);
    if (given(self, "--neurons"))
        check_columns(text, "output", ids_of(parse_neurons(given(self, "--neurons"))).count);
    spiked_network_info network = given(self, "--neurons") ? (spiked_network_info){0} : subject_network();
    for (size_t i = 0; i < network.readout_count; i++)
        if (strcmp(network.readouts[i].name, given(self, "NAME")) == 0)
            check_columns(text, "output", network.readouts[i].neurons);
    return matrix.values.type == SPIKED_F16 && !given(self, "--bf16") ? matrix.values
                                                                      : read_npy(text, SPIKED_F32).values;
}

static void set_readout(const command *self) {
    option_needs(self, "--tau-ms", "--neurons");
    option_needs(self, "--bf16", "--weights");
    option_needs(self, "--packed", "--weights");
    if (given(self, "--weights")) {
        spiked_array weights = read_weights(self, given(self, "--weights"));
        set_array(self->message, "define.weights",
                  given(self, "--bf16") ? rounded_to_bf16(weights) : weights);
    }
    send_and_show(self);
}

static void get_gains(const command *self) {
    const Spiked__V1__Gains *gains = send_request(self->request);
    const char *folder = given(self, "--to");
    if (folder) {
        make_folder(folder);
        write_npy(text_of("%s/edges.npy", folder),
                  gains->edges ? array_in(gains->edges) : spiked_u32(NULL, 0));
        write_npy(text_of("%s/gains.npy", folder), array_in(gains->values));
    }
    show(folder ? json_pack("{s:o}", "edge_count", json_count(array_in(gains->values).count))
                : json_message(gains),
         NULL);
}

static void start_learning(const command *self) {
    if (!given(self, "--edges") &&
        !(given(self, "--from") && given(self, "--to") && given(self, "--strongest")))
        fail_usage("choose edges with --edges, or with --from, --to and --strongest");
    set_named_values(self, "--set", "rule");
    send_and_show(self);
}

static void stop_learning(const command *self) {
    set_array(self->message, "edges", spiked_u32(NULL, 0));
    send_and_show(self);
}

const verb learning_verbs[] = {
    {"readout set", "Define a readout: smoothed rates times a matrix, plus a bias", .call = "set_readout",
     .run = set_readout, .shown = "readouts",
     .parameters = {THE_NETWORK,
                    {"NAME", "define.name", "for the readout"},
                    {"--neurons NEURONS", "define.neurons",
                     "leave out to replace only an existing one's matrix"},
                    {"--weights VALUES", NULL, "outputs x neurons; a .npy file of float16 stays that"},
                    {"--bias VALUES", "define.bias:f32", "one for each output"},
                    {"--tau-ms X", "define.tau_ms", "of the smoothing; 100"},
                    {"--bf16", NULL, "round the weights to BF16"},
                    {"--packed", "define.packed", "hold BF16 weights compressed, without further loss"}},
     .example = "fly wings --neurons super_class=descending --weights w.npy"},
    {"readout remove", "Remove a readout", .call = "set_readout", .shown = "readouts",
     .parameters = {THE_NETWORK, {"NAME", "remove", "the readout"}}},
    {"gains get", "Read the gains of a network's edges (tick)", .call = "read_gains", .run = get_gains,
     .parameters = {{"NETWORK", "", "its name"},
                    {"--to FOLDER", NULL, "write edges.npy and gains.npy there"}}},
    {"gains set", "Set the gains of some edges (tick)", .call = "write_gains",
     .parameters = {THE_NETWORK,
                    {"EDGES", "gains.edges:u64", "a list of positions in the graph's targets"},
                    {"VALUES", "gains.values:f32", "one for each"}}},
    {"learning start", "Let chosen edges learn from rewards (tick)", LEARNING, .run = start_learning,
     .parameters = {THE_NETWORK,
                    {"--from NEURONS", "strongest.sources", "the edges' sources"},
                    {"--to NEURONS", "strongest.targets", "their targets"},
                    {"--strongest N", "strongest.count", "how many of the excitatory edges between them"},
                    {"--edges VALUES", "edges:u64", "or positions in the graph's targets"},
                    {"--set PARAMETER=X", NULL, "one of the rule's constants" REPEATABLE},
                    {"--frozen", "frozen", "start frozen"}},
     .example = "fly --from class=Kenyon_Cell --to class=MBON --strongest 14829"},
    {"learning freeze", "Let rewards move no gain", LEARNING, .presets = "frozen",
     .parameters = {THE_NETWORK}},
    {"learning thaw", "Let them again", LEARNING, .parameters = {THE_NETWORK}},
    {"learning stop", "End learning, keeping the gains", .call = "set_learning", .shown = "edge_count",
     .run = stop_learning, .parameters = {THE_NETWORK}},
    {0},
};
