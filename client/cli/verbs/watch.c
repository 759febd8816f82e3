/* `watch`: a live picture of a network's spikes. Its stream is lossy, so the network never waits for it, and
 * rates are taken over the steps that did arrive. */
#include "verb.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { BANDS = 240, HISTORY = 512, BUSIEST = 5, OTHER_ROWS = 9 + BUSIEST, MARGIN = 10 };

/* One interval in which the network ran. */
typedef struct {
    double mean_hz;
    float band_hz[BANDS];
} column;

typedef struct {
    spiked_network_info network;
    spiked_neurons chosen;
    spiked_stream stream;
    size_t neurons, watched;
    uint32_t *counts; /* of each neuron, in this interval */
    uint64_t steps, missed_steps, spikes, missed_spikes;
    size_t busiest[BUSIEST], busiest_count, active;
    double busiest_hz[BUSIEST];
    column history[HISTORY];
    size_t columns;
} watcher;

/* Ctrl-C is how it is meant to end. */
static bool succeeded(spiked_status status) {
    if (!interrupted())
        check(status);
    return !status;
}

static void subscribe(watcher *self) {
    spiked_subscription wanted = {.neurons = self->chosen};
    succeeded(spiked_subscribe(server(), self->network.ref, &wanted, &self->stream));
}

static void collect(watcher *self, double until) {
    memset(self->counts, 0, self->neurons * sizeof *self->counts);
    self->steps = self->missed_steps = self->spikes = self->missed_spikes = 0;
    for (double left; (left = until - seconds_now()) > 0 && !interrupted();) {
        spiked_stream_data data;
        if (!succeeded(spiked_read_stream(server(), &self->stream, ceil(left * 1e3), &data)))
            return;
        for (size_t i = 0; i < data.spikes.count; i++)
            self->counts[data.spikes.neurons[i] % self->neurons]++;
        self->steps += data.spikes.steps;
        self->spikes += data.spikes.count;
        self->missed_steps += data.missed_steps;
        self->missed_spikes += data.missed_spikes;
        if (data.ended) { /* after a reset it goes on; after a deletion, subscribing fails */
            spiked_unsubscribe(server(), &self->stream);
            self->network.ref.epoch = 0;
            subscribe(self);
        }
    }
}

static size_t band_count(const watcher *self) {
    return self->neurons < BANDS ? self->neurons : BANDS;
}

static size_t band_start(const watcher *self, size_t band) {
    return band * self->neurons / band_count(self);
}

static void rank(watcher *self, size_t neuron) {
    size_t at = self->busiest_count < BUSIEST ? self->busiest_count++ : BUSIEST;
    for (; at > 0 && self->counts[self->busiest[at - 1]] < self->counts[neuron]; at--)
        if (at < BUSIEST)
            self->busiest[at] = self->busiest[at - 1];
    if (at < BUSIEST)
        self->busiest[at] = neuron;
}

static void summarise(watcher *self) {
    double seconds = self->steps * self->network.dt_ms / 1e3;
    column *latest = &self->history[self->columns++ % HISTORY];
    latest->mean_hz = self->spikes / seconds / self->watched;
    self->busiest_count = self->active = 0;
    for (size_t band = 0; band < band_count(self); band++) {
        size_t first = band_start(self, band), end = band_start(self, band + 1);
        uint64_t spikes = 0;
        for (size_t neuron = first; neuron < end; neuron++) {
            spikes += self->counts[neuron];
            self->active += self->counts[neuron] > 0;
            if (self->counts[neuron])
                rank(self, neuron);
        }
        latest->band_hz[band] = spikes / seconds / (end - first);
    }
    for (size_t i = 0; i < self->busiest_count; i++)
        self->busiest_hz[i] = self->counts[self->busiest[i]] / seconds;
}

static json_t *busiest_rows(const watcher *self) {
    json_t *rows = json_array();
    for (size_t i = 0; i < self->busiest_count; i++)
        json_array_append_new(rows, json_pack("{s:o,s:o,s:o}", "id", json_id(neuron_ids()[self->busiest[i]]),
                                              "index", json_count(self->busiest[i]), "rate_hz",
                                              json_number(round(self->busiest_hz[i] * 10) / 10)));
    return rows;
}

static double row_hz(const watcher *self, size_t column, size_t row, size_t rows) {
    size_t first = row * band_count(self) / rows, end = (row + 1) * band_count(self) / rows;
    double sum = 0;
    for (size_t band = first; band < end; band++)
        sum += self->history[column % HISTORY].band_hz[band];
    return sum / (end - first);
}

static void draw_history(const watcher *self, screen size) {
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const shades[] = {" ", "·", "░", "▒", "▓", "█"};
    size_t width = fmin(fmax(size.columns - MARGIN - 1, 1), HISTORY);
    size_t rows = fmin(fmax(size.rows - OTHER_ROWS, 1), band_count(self));
    size_t first = self->columns > width ? self->columns - width : 0;
    double top_mean = 0, top = 0;
    for (size_t at = first; at < self->columns; at++) {
        top_mean = fmax(top_mean, self->history[at % HISTORY].mean_hz);
        for (size_t row = 0; row < rows; row++)
            top = fmax(top, row_hz(self, at, row, rows));
    }
    printf("\n%*s ", MARGIN - 1, "mean");
    for (size_t at = first; at < self->columns; at++)
        fputs(bars[top_mean ? (int)ceil(self->history[at % HISTORY].mean_hz / top_mean * 8) : 0], stdout);
    for (size_t row = 0; row < rows; row++) {
        printf("\n%*zu│", MARGIN - 1, band_start(self, row * band_count(self) / rows));
        for (size_t at = first; at < self->columns; at++)
            fputs(shades[top ? (int)ceil(row_hz(self, at, row, rows) / top * 5) : 0], stdout);
    }
    printf("\n%*s time →   █ is %.3g Hz; the mean peaks at %.3g Hz\n\n", MARGIN - 1, "index ↑", top,
           top_mean);
}

static void present(watcher *self, double elapsed) {
    uint64_t steps = self->steps + self->missed_steps, spikes = self->spikes + self->missed_spikes;
    double simulated = steps * self->network.dt_ms / 1e3,
           mean_hz = steps ? spikes / simulated / self->watched : 0;
    screen size = screen_clear();
    if (settings.json) {
        show(json_pack("{s:o,s:o,s:o,s:o,s:o,s:o,s:o}", "step", json_count(self->stream.step), "steps",
                       json_count(steps), "missed_steps", json_count(self->missed_steps), "spikes",
                       json_count(spikes), "mean_hz", json_number(mean_hz), "times_real_time",
                       json_number(simulated / elapsed), "busiest",
                       self->steps ? busiest_rows(self) : json_array()),
             NULL);
        return;
    }
    print_text(stdout, self->network.name);
    printf("  step %" PRIu64 " (%.2f s)  ", self->stream.step, self->stream.step * self->network.dt_ms / 1e3);
    if (steps)
        printf("%.3gx real time%s%.3g Hz a neuron, %zu of %zu firing%s\n", simulated / elapsed,
               size.live ? "\n" : "  ", mean_hz, self->active, self->watched,
               self->missed_steps ? " (a sample of the steps)" : "");
    else
        printf("idle%s\n",
               size.live ? "\nspikectl step or spikectl clock start runs it; Ctrl-C ends this view" : "");
    if (size.live && self->columns) {
        draw_history(self, size);
        show(busiest_rows(self), NULL);
    }
    fflush(stdout);
}

static void watch(const command *self) {
    watcher *view = scratch(1, sizeof *view);
    view->network = subject_network();
    view->network.name = text_of("%s", view->network.name);
    view->chosen = given(self, "--neurons") ? parse_neurons(given(self, "--neurons")) : spiked_all();
    view->neurons = neuron_count();
    view->watched = ids_of(view->chosen).count;
    view->counts = scratch(view->neurons, sizeof *view->counts);
    double interval = given_real(self, "--interval", 0.2);
    if (interval < 0.01 || interval > 3600)
        fail_usage("--interval is from 0.01 to 3600 seconds");
    catch_interruption(ABANDON_CALLS);
    subscribe(view);
    for (uint64_t left = given_whole(self, "--count", UINT64_MAX); left && !interrupted(); left--) {
        double began = seconds_now();
        collect(view, began + interval);
        if (view->steps)
            summarise(view);
        present(view, seconds_now() - began);
    }
    screen_leave();
    spiked_unsubscribe(server(), &view->stream);
}

const verb watch_verbs[] = {
    {"watch", "Show a network's activity live, until Ctrl-C", .run = watch,
     .parameters = {{"NETWORK", NULL, "its name"},
                    {"--neurons NEURONS", NULL, "only these"},
                    {"--interval SECONDS", NULL, "between pictures; 0.2"},
                    {"--count N", NULL, "stop after this many"}}},
    {"stream list", "List streams", .call = "list_streams",
     .shown = "id owner network lossless buffered_bytes next_step ended"},
    {0},
};
