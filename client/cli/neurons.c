/* Annotations are matched here. Ids, indices and groups go to the server as they are. */
#include "neurons.h"
#include "arrays.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { MOST_IN_RANGES = 1 << 26, MOST_SUGGESTIONS = 8 };

static spiked_kind subject_kind;
static spiked_ref subject;
static spiked_array subject_ids;

spiked_ref parse_ref(const char *text) {
    if (*text && !text[strspn(text, "0123456789")])
        return (spiked_ref){.id = parse_whole(text, UINT64_MAX, "an id")};
    char *owner = text_of("%s", text), *name = split(owner, '/');
    return name ? (spiked_ref){.owner = owner, .name = name} : spiked_named(owner);
}

void choose_subject(spiked_kind kind, spiked_ref ref) {
    subject_kind = kind;
    subject = ref;
}

spiked_network_info subject_network(void) {
    spiked_network_info info;
    check(spiked_describe_network(server(), subject, &info));
    return info;
}

static spiked_ref subject_graph(void) {
    if (!subject_kind)
        fail_usage("here, give neurons by id, by index or by group");
    return subject_kind == SPIKED_NETWORK ? subject_network().graph : subject;
}

const uint64_t *neuron_ids(void) {
    if (subject_ids.data)
        return subject_ids.data;
    spiked_array ids;
    spiked_ref graph = subject_graph();
    spiked_status status = spiked_read_graph(server(), graph, SPIKED_IDS, &ids);
    if (status == SPIKED_NOT_FOUND && graph.id)
        fail(status, "the neurons' ids are in a graph that was deleted, or is not shared with you");
    check(status);
    subject_ids = spiked_u64(copy_of(ids.data, ids.count, sizeof(uint64_t)), ids.count);
    return subject_ids.data;
}

size_t neuron_count(void) {
    neuron_ids();
    return subject_ids.count;
}

/* With NULL `indices`, only counts them. */
static size_t expand_ranges(const char *text, uint32_t *indices) {
    size_t count = 0;
    for (char *item = text_of("%s", text), *rest; item; item = rest) {
        rest = split(item, ',');
        const char *end = split(item, '-');
        uint64_t first = parse_whole(item, UINT32_MAX, "an index");
        uint64_t last = end ? parse_whole(end, UINT32_MAX, "an index") : first;
        if (last < first || count + last - first >= MOST_IN_RANGES)
            fail_usage("index:%s: ranges ascend, and hold at most %d neurons", text, MOST_IN_RANGES);
        for (uint64_t index = first; indices && index <= last; index++)
            indices[count + index - first] = index;
        count += last - first + 1;
    }
    return count;
}

static spiked_neurons parse_indices(const char *text) {
    if (*text == '@' || is_npy(text)) {
        spiked_array indices = parse_array(text, SPIKED_U32);
        return spiked_indices(indices.data, indices.count);
    }
    uint32_t *indices = scratch(expand_ranges(text, NULL), sizeof *indices);
    return spiked_indices(indices, expand_ranges(text, indices));
}

static size_t code_of(const spiked_annotation *annotation, const char *value) {
    const char *near = "";
    for (size_t code = 0, suggested = 0; code < annotation->value_count; code++) {
        const char *known = annotation->values[code];
        if (strcmp(known, value) == 0)
            return code;
        if (*known && (annotation->value_count <= MOST_SUGGESTIONS || strcasestr(known, value)) &&
            suggested++ < MOST_SUGGESTIONS)
            near = text_of("%s%s'%s'", near, *near ? ", " : "; there is ", known);
    }
    fail(SPIKED_NOT_FOUND, "no neuron has %s '%s'%s", annotation->column, value, near);
}

/* Whether two names are the same but for letter case and underscores. */
static bool alike(const char *one, const char *other) {
    for (;; one++, other++) {
        one += strspn(one, "_");
        other += strspn(other, "_");
        if (!*one || tolower((unsigned char)*one) != tolower((unsigned char)*other))
            return !*one && !*other;
    }
}

static const char *column_like(const spiked_graph_info *graph, const char *name) {
    const char *found = NULL;
    for (size_t i = 0; i < graph->annotation_count; i++)
        if (strcmp(graph->annotations[i], name) == 0 || (!found && alike(graph->annotations[i], name)))
            found = graph->annotations[i];
    return found;
}

/* Releases of connectomes name the same column differently. Python's `select` knows the same synonyms. */
static const char *find_column(spiked_ref ref, const char *name) {
    enum { MOST_SYNONYMS = 3 };
    static const char *const synonyms[][MOST_SYNONYMS + 1] = {{"type", "celltype", "primarytype"},
                                                              {"side", "somaside", "hemisphere"},
                                                              {"class", "cellclass"},
                                                              {"subclass", "cellsubclass"}};
    spiked_graph_info graph;
    check(spiked_describe_graph(server(), ref, &graph));
    const char *found = column_like(&graph, name), *known = "";
    for (size_t row = 0; row < sizeof synonyms / sizeof *synonyms; row++)
        for (const char *const *asked = synonyms[row]; *asked; asked++)
            for (const char *const *other = synonyms[row]; !found && *other && alike(*asked, name); other++)
                found = column_like(&graph, *other);
    if (found)
        return text_of("%s", found);
    for (size_t i = 0; i < graph.annotation_count; i++)
        known = text_of("%s%s'%s'", known, i ? ", " : "", graph.annotations[i]);
    fail(SPIKED_NOT_FOUND, "the graph has no annotation '%s'; it has %s", name, *known ? known : "none");
}

/* COLUMN=VALUE|VALUE,COLUMN=VALUE: any of a column's values, in every column. */
static spiked_neurons match_annotations(const char *text) {
    spiked_ref graph = subject_graph();
    bool *excluded = NULL;
    spiked_annotation annotation = {0};
    for (char *column = text_of("%s", text), *rest; column; column = rest) {
        rest = split(column, ',');
        char *values = split(column, '=');
        if (!values)
            fail_usage("'%s' in '%s' is not COLUMN=VALUE", column, text);
        check(spiked_read_annotation(server(), graph, find_column(graph, column), &annotation));
        bool *wanted = scratch(annotation.value_count, sizeof *wanted);
        for (char *others; values; values = others) {
            others = split(values, '|');
            wanted[code_of(&annotation, values)] = true;
        }
        excluded = excluded ? excluded : scratch(annotation.code_count, sizeof *excluded);
        for (size_t i = 0; i < annotation.code_count; i++)
            excluded[i] |= !wanted[annotation.codes[i]];
    }
    uint32_t *indices = scratch(annotation.code_count, sizeof *indices);
    size_t count = 0;
    for (size_t i = 0; i < annotation.code_count; i++)
        if (!excluded[i])
            indices[count++] = i;
    if (!count)
        fail(SPIKED_NOT_FOUND, "no neuron has all of %s", text);
    return spiked_indices(indices, count);
}

spiked_neurons parse_neurons(const char *text) {
    if (strcmp(text, "all") == 0)
        return spiked_all();
    if (strncmp(text, "index:", strlen("index:")) == 0)
        return parse_indices(text + strlen("index:"));
    if (strncmp(text, "group:", strlen("group:")) == 0)
        return spiked_group(text + strlen("group:"));
    if (*text == '@' || is_npy(text) || isdigit((unsigned char)*text)) {
        spiked_array ids = parse_array(text, SPIKED_U64);
        return spiked_ids(ids.data, ids.count);
    }
    const char *ending = strrchr(text, '.');
    if (ending && !strchr(text, '=') && (strcmp(ending, ".csv") == 0 || strcmp(ending, ".txt") == 0))
        fail_usage("write @%s for a file of ids, or group:%s for a group", text, text);
    return strchr(text, '=') ? match_annotations(text) : spiked_group(text);
}

spiked_array ids_of(spiked_neurons neurons) {
    if (neurons.by == SPIKED_BY_ID)
        return spiked_u64(neurons.data, neurons.count);
    const uint64_t *all = neuron_ids();
    if (neurons.by == SPIKED_ALL_NEURONS)
        return subject_ids;
    if (neurons.by == SPIKED_BY_GROUP)
        check(spiked_read_group(server(), subject_graph(), neurons.data, &neurons));
    uint64_t *ids = scratch(neurons.count, sizeof *ids);
    for (size_t i = 0; i < neurons.count; i++) {
        uint32_t index = ((const uint32_t *)neurons.data)[i];
        if (index >= subject_ids.count)
            fail_usage("there is no index %u among %zu neurons", index, subject_ids.count);
        ids[i] = all[index];
    }
    return spiked_u64(ids, neurons.count);
}

void check_columns(const char *values, const char *row, size_t neurons) {
    tensor matrix = is_npy(values) ? read_npy(values, 0) : (tensor){0};
    bool one_row = matrix.dimensions == 2 && matrix.shape[0] == neurons && matrix.shape[1] == 1;
    if (matrix.dimensions == 2 && matrix.shape[1] != neurons && matrix.values.count != 1 && !one_row)
        fail_usage("%s is %zu x %zu, but needs a row for each %s and a column for each of %zu neurons",
                   values, matrix.shape[0], matrix.shape[1], row, neurons);
}

void check_update(const char *input, const char *values) {
    spiked_network_info network = is_npy(values) ? subject_network() : (spiked_network_info){0};
    for (size_t i = 0; i < network.input_count; i++)
        if (strcmp(network.inputs[i].name, input) == 0)
            check_columns(values, "frame", network.inputs[i].neurons);
}

void write_spikes(FILE *file, const char *prefix, const spiked_spikes *spikes) {
    const uint32_t *neuron = spikes->neurons;
    for (size_t step = 0; step < spikes->steps; step++)
        for (uint32_t i = 0; i < spikes->per_step[step]; i++)
            fprintf(file, "%s%" PRIu64 ",%" PRIu64 "\n", prefix, spikes->first_step + step,
                    neuron_ids()[*neuron++]);
}
