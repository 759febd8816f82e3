/* Verbs that define, change and remove inputs. Each replies with the step that its change lands on. */
#include "verb.h"

#define CHANGE .call = "change_inputs", .run = send_change
/* clang-format off */
#define NAMED THE_NETWORK, {"NAME", "changes.define.name", "for the input; one of that name is replaced"}
#define NAMED_NEURONS NAMED, {"NEURONS", "changes.define.neurons", "those that it acts on"}
#define WHEN {"--at STEP", "changes.at_step", "instead of the next step to run"}, \
             {"--late", "apply_late", "if that has passed, land on the next instead of failing"}
#define WHEN_AND_UNTIL WHEN, {"--expires STEPS", "changes.expires_after", "have no effect after this many"}
/* clang-format on */

static void send_change(const command *self) {
    const Spiked__V1__ChangesLanded *landed = send_request(self->request);
    if (landed->n_steps != 1)
        fail(SPIKED_PROTOCOL, "the server did not say where the change landed");
    show(json_pack("{s:o,s:b}", "step", json_count(landed->steps[0]), "late", landed->late != 0), NULL);
}

static void pulse(const command *self) {
    if (!given(self, "--on") != !given(self, "--period"))
        fail_usage("--on and --period go together; for a single pulse, use --expires");
    option_needs(self, "--origin", "--period");
    send_change(self);
}

static void drive(const command *self) {
    if (is_npy(given(self, "VALUES")))
        check_columns(given(self, "VALUES"), "frame", ids_of(parse_neurons(given(self, "NEURONS"))).count);
    send_change(self);
}

static void poisson(const command *self) {
    if (given(self, "--waive-refractory") && given(self, "--keep-refractory"))
        fail_usage("give only one of --waive-refractory and --keep-refractory");
    send_change(self);
}

static void update(const command *self) {
    if (given(self, "VALUES"))
        check_update(given(self, "NAME"), given(self, "VALUES"));
    send_change(self);
}

const verb input_verbs[] = {
    {"input drive", "Add a value to each neuron on every step", .call = "change_inputs", .run = drive,
     .parameters = {NAMED_NEURONS,
                    {"VALUES", "changes.define.drive.values", "one for all, one each, or frames x neurons"},
                    {"--frame-steps N", "changes.define.drive.frame_steps", "how long each frame shows"},
                    {"--origin STEP", "changes.define.drive.origin",
                     "where the first frame starts; the step that it lands on"},
                    WHEN_AND_UNTIL},
     .example = "fly light index:0-999 0.2"},
    {"input pulse", "Add one amount to some neurons, on and off", .call = "change_inputs", .run = pulse,
     .parameters = {NAMED_NEURONS,
                    {"AMOUNT", "changes.define.pulse.amount", "added on each step while it is on"},
                    {"--period STEPS", "changes.define.pulse.period", "always on if left out"},
                    {"--on STEPS", "changes.define.pulse.on_steps", "how much of each period it is on for"},
                    {"--origin STEP", "changes.define.pulse.origin",
                     "where the first period starts; the step that it lands on"},
                    WHEN_AND_UNTIL},
     .example = "fly touch legs 0.2 --period 512 --on 128"},
    {"input poisson", "Drive neurons with random events (exp_lif)", .call = "change_inputs", .run = poisson,
     .parameters = {NAMED_NEURONS,
                    {"VALUES", "changes.define.poisson.rates_hz", "rates in Hz: one for all, or one each"},
                    {"--waive-refractory", "changes.define.poisson.waives_refractory",
                     "take away their refractory period, as trials --poisson does"},
                    {"--keep-refractory", NULL, "leave it, which is the default"},
                    WHEN_AND_UNTIL},
     .example = "fly sugar sub_class=sugar/water,side=left 150"},
    {"input events", "Add amounts to neurons at given steps", CHANGE,
     .parameters = {NAMED_NEURONS,
                    {"STEPS", "changes.define.events.steps:u64",
                     "a list: the k-th neuron's event is at the k-th"},
                    {"VALUES", "changes.define.events.amounts", "one for all, or one each"},
                    WHEN}},
    {"input vision", "Drive neurons with the brightness of an image", CHANGE,
     .presets = "changes.define.vision.gain=1",
     .parameters = {NAMED_NEURONS,
                    {"X", "changes.define.vision.x:f32",
                     "a list of their columns, from 0 (left) to 1 (right)"},
                    {"Y", "changes.define.vision.y:f32", "likewise, from 0 (top) to 1 (bottom)"},
                    {"--left-eye VALUES", "changes.define.vision.left_eye:u8",
                     "1 for neurons whose x is mirrored"},
                    {"--gain X", "changes.define.vision.gain", "1"},
                    {"--image FILE.npy", "changes.define.vision.image",
                     "height x width [x 3 or 4], integers to 255 or floats to 1"},
                    WHEN_AND_UNTIL}},
    {"input noise", "Replace the model's noise (tick)", CHANGE,
     .parameters = {NAMED,
                    {"KICKS", "changes.define.noise.kicks", "how many a step"},
                    {"AMOUNT", "changes.define.noise.kick", "of each"},
                    WHEN_AND_UNTIL}},
    {"input silence", "Let neurons' spikes reach no one, until removed (exp_lif)", CHANGE,
     .presets = "changes.define.silence", .parameters = {NAMED_NEURONS, WHEN_AND_UNTIL}},
    {"input refractory", "Give neurons refractory periods of their own (exp_lif)", CHANGE,
     .parameters = {NAMED_NEURONS,
                    {"VALUES", "changes.define.refractory.periods_ms", "in ms: one for all, or one each"},
                    WHEN_AND_UNTIL}},
    {"input update", "Give an input new values or a new image", .call = "change_inputs", .run = update,
     .parameters = {THE_NETWORK,
                    {"NAME", "changes.update.name", "the input"},
                    {"[VALUES]", "changes.update.values",
                     "a drive's values, a pulse's amount or Poisson rates"},
                    {"--image FILE.npy", "changes.update.image", "for a vision input"},
                    WHEN_AND_UNTIL}},
    {"input remove", "Remove an input", CHANGE,
     .parameters = {THE_NETWORK, {"NAME", "changes.remove", "the input"}, WHEN}},
    {"reward", "Reward a learning network, or punish it", CHANGE,
     .parameters = {THE_NETWORK, {"AMOUNT", "changes.reward", "negative to punish"}, WHEN}},
    {0},
};
