/* Verbs for networks that run by themselves. */
#include "verb.h"

#include <inttypes.h>

#define CONTROL .call = "control_clock", .shown = "name step clock"

static void start(const command *self) {
    Spiked__V1__StartClock *clock = message_at(self->message, "start");
    uint64_t steps =
        given(self, "--period") ? parse_length(given(self, "--period"), subject_network().dt_ms) : 1;
    if (steps > UINT32_MAX)
        fail_usage("a period has at most %u steps", UINT32_MAX);
    if (given(self, "--speed") && clock->speed == 0)
        fail_usage("--speed must be above 0");
    clock->period_steps = steps;
    send_and_show(self);
}

static json_t *vectors(const spiked_vector *each, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_array_of(spiked_f32(each[i].values, each[i].count)));
    return list;
}

static void show_frame(const spiked_frame *frame) {
    const spiked_outputs *outputs = &frame->outputs;
    if (settings.json) {
        show(json_pack("{s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o}", "period", json_count(frame->period), "step",
                       json_count(frame->step), "due_ns", json_count(frame->due_ns), "ready_ns",
                       json_count(frame->ready_ns), "missed_deadlines", json_count(frame->missed_deadlines),
                       "sums", json_array_of(spiked_u64(outputs->counts.groups, outputs->counts.group_count)),
                       "readouts", vectors(outputs->readouts, outputs->readout_count), "rates",
                       vectors(outputs->rates, outputs->rate_count)),
             NULL);
        return;
    }
    printf("period %" PRIu64 "  step %" PRIu64 "  missed %" PRIu64, frame->period, frame->step,
           frame->missed_deadlines);
    for (size_t i = 0; i < outputs->counts.group_count; i++)
        printf("%s %" PRIu64, i ? "" : "  sums", outputs->counts.groups[i]);
    for (size_t readout = 0; readout < outputs->readout_count; readout++)
        for (size_t i = 0; i < outputs->readouts[readout].count; i++)
            printf("%s %g", i ? "" : "  readout", outputs->readouts[readout].values[i]);
    putchar('\n');
}

static void read_frames(const command *self) {
    spiked_network_info network = subject_network();
    if (network.clock.state == SPIKED_CLOCK_OFF)
        fail(SPIKED_CONFLICT, "the network has no clock; see spikectl help clock start");
    spiked_frame_cursor cursor = {.network = network.ref, .latest = given(self, "--latest")};
    cursor.period =
        given_whole(self, "--from", network.clock.periods - (cursor.latest && network.clock.periods));
    uint64_t left = given_whole(self, "--count", UINT64_MAX);
    catch_interruption(ABANDON_CALLS);
    spiked_frames frames = {.clock = network.clock};
    while (left && (frames.count || frames.clock.state != SPIKED_CLOCK_OFF) && !interrupted()) {
        spiked_status status = spiked_read_frames(server(), &cursor, 500, &frames);
        if (interrupted())
            break;
        check(status);
        for (size_t i = 0; i < frames.count && left; i++, left--)
            show_frame(&frames.frames[i]);
        fflush(stdout);
    }
}

const verb clock_verbs[] = {
    {"clock start", "Let a network run by itself, in real time", CONTROL, .run = start,
     .parameters = {THE_NETWORK,
                    {"--period LENGTH", NULL, "how far it runs at a time; one step"},
                    {"--speed X", "start.speed", "as a multiple of real time; 1"},
                    {"--sum NEURONS", "start.outputs.counts.groups",
                     "put their spike count in each frame" REPEATABLE},
                    {"--readout NAME", "start.outputs.readouts", "put its outputs in each frame" REPEATABLE},
                    {"--rates NAME", "start.outputs.rates", "likewise its smoothed rates" REPEATABLE},
                    {"--silence-ms N", "start.silence_ms", "pause after this long with no input changes"},
                    {"--paused", "start.paused", "wait for clock resume"}},
     .example = "fly --period 10ms --readout wings"},
    {"clock pause", "Pause a network's clock", CONTROL, .presets = "pause", .parameters = {THE_NETWORK}},
    {"clock resume", "Resume it", CONTROL, .presets = "resume", .parameters = {THE_NETWORK}},
    {"clock stop", "Stop it, so that the network takes Steps again", CONTROL, .presets = "stop",
     .parameters = {THE_NETWORK}},
    {"clock frames", "Print each period's outputs, until Ctrl-C", .run = read_frames,
     .parameters = {{"NETWORK", NULL, "its name"},
                    {"--count N", NULL, "stop after this many"},
                    {"--from PERIOD", NULL, "start with this one, if the server still holds it"},
                    {"--latest", NULL, "skip to the newest each time"}}},
    {0},
};
