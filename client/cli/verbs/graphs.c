/* Verbs about graphs. On disk a graph is a folder of .npy files. */
#include "verb.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define GRAPH_SUMMARY "name neurons edges synapses digest"

static const char *const PART_NAMES[] = {[SPIKED_INDPTR] = "indptr",
                                         [SPIKED_TARGETS] = "targets",
                                         [SPIKED_WEIGHTS] = "weights",
                                         [SPIKED_IDS] = "ids"};

static const char *part_path(const command *self, spiked_graph_part part) {
    return text_of("%s/%s.npy", given(self, "FOLDER"), PART_NAMES[part]);
}

static bool upload_progress(void *context, uint64_t sent, uint64_t total) {
    (void)context;
    progress("MiB", sent >> 20, total >> 20);
    return !interrupted();
}

static void delete_if_interrupted(uint64_t graph) {
    if (interrupted())
        check(spiked_delete_graph(server(), (spiked_ref){.id = graph}));
    exit_if_interrupted();
}

static void show_uploaded(uint64_t graph) {
    delete_if_interrupted(graph);
    show(json_message(ask("describe_graph", text_of("%" PRIu64, graph))), GRAPH_SUMMARY);
}

static void upload(const command *self) {
    struct stat found;
    if (stat(given(self, "FOLDER"), &found) == 0 && !S_ISDIR(found.st_mode))
        fail_usage(
            "%s is not a folder of .npy files; unzip a .npz, or use python -m spiked import for tables",
            given(self, "FOLDER"));
    spiked_named_group *groups = scratch(self->count, sizeof *groups);
    spiked_metadata *notes = scratch(self->count, sizeof *notes);
    spiked_graph graph = {
        .name = given(self, "NAME"), .groups = groups, .metadata = notes, .progress = upload_progress};
    graph.indptr = read_npy(part_path(self, SPIKED_INDPTR), SPIKED_U64).values;
    graph.targets = read_npy(part_path(self, SPIKED_TARGETS), SPIKED_U32).values;
    graph.weights = read_npy(part_path(self, SPIKED_WEIGHTS), SPIKED_I16).values;
    if (access(part_path(self, SPIKED_IDS), F_OK) == 0)
        graph.ids = read_npy(part_path(self, SPIKED_IDS), SPIKED_U64).values;
    size_t position = 0;
    for (const char *text; (text = next_given(self, "--group", &position));) {
        char *neurons, *name = split_pair(text, '=', "NAME=NEURONS", &neurons);
        groups[graph.group_count++] = (spiked_named_group){name, parse_neurons(neurons)};
    }
    position = 0;
    for (const char *text; (text = next_given(self, "--note", &position));) {
        char *key = text_of("%s", text), *value = split(key, '=');
        notes[graph.metadata_count++] = (spiked_metadata){key, value};
    }
    catch_interruption(FINISH_CALLS);
    spiked_graph_info info;
    check(spiked_upload_graph(server(), &graph, &info));
    show_uploaded(info.ref.id);
}

static void upload_populations(const command *self) {
    spiked_array description = read_file(given(self, "FILE"));
    catch_interruption(FINISH_CALLS);
    spiked_graph_info info;
    check(spiked_upload_populations(server(), given(self, "NAME"), description, &info));
    show_uploaded(info.ref.id);
}

static void download(const command *self) {
    json_t *info = json_message(ask("describe_graph", given(self, "GRAPH")));
    make_folder(given(self, "FOLDER"));
    for (spiked_graph_part part = SPIKED_INDPTR; part <= SPIKED_IDS; part++) {
        spiked_array values;
        check(spiked_read_graph(server(), parse_ref(given(self, "GRAPH")), part, &values));
        write_npy(part_path(self, part), values);
    }
    show(info, GRAPH_SUMMARY);
}

/* Deleting a graph that is being made cancels the work. */
static void cancel_if_interrupted(void *name) {
    if (interrupted() && spiked_delete_graph(second_connection(), spiked_named(name)) == SPIKED_OK)
        exit_if_interrupted();
}

static void make_graph(const command *self) {
    const char *name = given(self, "NAME");
    /* An older graph of this name must not be deleted. The server refuses the request then. */
    if (spiked_describe_graph(server(), spiked_named(name), NULL) == SPIKED_NOT_FOUND)
        while_waiting(cancel_if_interrupted, (void *)name);
    catch_interruption(FINISH_CALLS);
    const Spiked__V1__GraphInfo *made = send_request(self->request);
    while_waiting(NULL, NULL);
    delete_if_interrupted(made->id);
    show(json_message(made), GRAPH_SUMMARY);
}

static void derive(const command *self) {
    bool pathway = given(self, "--from") || given(self, "--to");
    if (!pathway && !given(self, "--edges"))
        fail_usage("choose edges with --from, --to or --edges");
    if (pathway && !given(self, "--from"))
        set_field(self->message, "edits.between.sources", "all", "--from");
    if (pathway && !given(self, "--to"))
        set_field(self->message, "edits.between.targets", "all", "--to");
    make_graph(self);
}

static int compare_ids(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void check_ids(const uint64_t *ids, size_t count) {
    uint64_t *known = copy_of(neuron_ids(), neuron_count(), sizeof *known);
    qsort(known, neuron_count(), sizeof *known, compare_ids);
    for (size_t i = 0; i < count; i++)
        if (!bsearch(&ids[i], known, neuron_count(), sizeof *known, compare_ids))
            fail(SPIKED_NOT_FOUND, "the graph has no neuron with id %" PRIu64, ids[i]);
}

static void select_neurons(const command *self) {
    spiked_array ids = ids_of(parse_neurons(given(self, "NEURONS")));
    check_ids(ids.data, ids.count);
    json_t *list = settings.json ? json_array() : NULL;
    for (const uint64_t *id = ids.data; id < (const uint64_t *)ids.data + ids.count; id++)
        if (list)
            json_array_append_new(list, json_id(*id));
        else
            printf("%" PRIu64 "\n", *id);
    if (list)
        show(list, NULL);
}

const verb graph_verbs[] = {
    {"graph upload", "Upload a graph from .npy arrays", .run = upload,
     .parameters = {{"NAME", NULL, "for the graph"},
                    {"FOLDER", NULL,
                     "indptr.npy, targets.npy and weights.npy, by source; ids.npy if it has ids"},
                    {"--group NAME=NEURONS", NULL, "name some neurons" REPEATABLE},
                    {"--note KEY=TEXT", NULL, "keep a note with the graph" REPEATABLE}},
     .example = "flywire arrays/ --group sugar=@sugar_ids.txt"},
    {"graph populations", "Make a graph for a description, with a group for each population",
     .run = upload_populations,
     .parameters = {{"NAME", NULL, "for the graph"}, {"FILE", NULL, "from Python's Description.save"}},
     .example = "cortex microcircuit.description"},
    {"graph generate", "Make a seeded, heavy-tailed graph", .call = "generate_graph", .run = make_graph,
     .presets = "neurons=139255 edges=2700513",
     .parameters = {{"NAME", "name", "for the graph"},
                    {"--neurons N", "neurons", "139255, as in the fly"},
                    {"--edges N", "edges", "2700513"},
                    {"--seed N", "seed", "0"}}},
    {"graph derive", "Copy a graph with some edges cut or scaled", .call = "derive_graph", .run = derive,
     .parameters = {{"GRAPH", "parent", "the one to copy"},
                    {"NAME", "name", "for the copy"},
                    {"--from NEURONS", "edits.between.sources",
                     "the edges' sources; all if only --to is given"},
                    {"--to NEURONS", "edits.between.targets", "their targets; all if only --from is given"},
                    {"--edges VALUES", "edits.indices:u64", "or their positions in targets"},
                    {"--scale X", "edits.scale", "a factor on their weights; 0, the default, cuts them"}},
     .example = "flywire lesion --from class=Kenyon_Cell --to class=MBON"},
    {"graph list", "List graphs", .call = "list_graphs",
     .shown = "name owner neurons edges networks device_bytes"},
    {"graph show", "Describe a graph", .call = "describe_graph",
     .parameters = {{"GRAPH", "", "its name, OWNER/NAME or id"}}},
    {"graph select", "Print the ids of some neurons", .run = select_neurons,
     .parameters = {{"GRAPH", NULL, "its name"}, {"NEURONS", NULL, "which"}},
     .example = "flywire sub_class=sugar/water,side=left"},
    {"graph download", "Save a graph's arrays as .npy files", .run = download,
     .parameters = {{"GRAPH", NULL, "its name"}, {"FOLDER", NULL, "where to"}}},
    {"graph take-back", "Unshare a graph, and end a user's networks and jobs on it",
     .call = "take_back_graph",
     .parameters = {{"GRAPH", "graph", "its name"}, {"USER", "user", "who holds it"}}},
    {"graph delete", "Delete a graph that nothing uses", .call = "delete_graph",
     .parameters = {{"GRAPH", "", "its name"}}},
    {0},
};
