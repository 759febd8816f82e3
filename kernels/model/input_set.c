#include "kernels/model/input_set.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/base/carve.h"

#define LEAST_FULL_SIZE 4096
#define COPIES_PER_ENTRY 16 /* values that are copied in the time that one entry is sorted */
#define NEW_TABLE UINT32_MAX

/* ---- Dividing a list among tables ---- */

typedef struct {
    uint32_t count;
    struct {
        uint32_t first_input, input_count;
        uint32_t old; /* the present table that holds just these inputs, or NEW_TABLE */
    } tables[SK_MAX_INPUTS];
} division;

static bool is_same(const sk_input *known, const sk_input *input) {
    return input->identity && input->identity == known->identity &&
           input->value_count == known->value_count &&
           (input->kind != SK_EVENTS || (input->muted == known->muted && input->revision == known->revision));
}

static bool are_same(const sk_input *known, const sk_input *inputs, size_t count) {
    size_t same = 0;
    while (same < count && is_same(&known[same], &inputs[same]))
        same++;
    return same == count;
}

static bool is_only_revised(const sk_input_set *set, const sk_input *inputs, size_t count) {
    return set->block && count == set->host.count && are_same(set->given, inputs, count);
}

static size_t size_of(sk_input_totals totals) {
    return totals.terms + totals.events + totals.values / COPIES_PER_ENTRY;
}

/* A full table takes no more inputs. Its size outweighs its index, which has a word for every 32 neurons. */
static bool is_full(const sk_input_set *set, size_t size) {
    return size >= sk_max(LEAST_FULL_SIZE, set->neurons / 32);
}

/* The present table, from `from` on, with which this list begins. */
static uint32_t find_table(const sk_input_set *set, uint32_t from, const sk_input *inputs, size_t count) {
    for (uint32_t old = from; old < set->host.table_count; old++) {
        const sk_compiled_table *table = &set->tables[old];
        if (table->input_count <= count &&
            are_same(set->given + table->view.first_input, inputs, table->input_count))
            return old;
    }
    return NEW_TABLE;
}

/* How many of these inputs make a full table: a present one, or the first input alone. 0 if neither does. */
static uint32_t full_table_at(const sk_input_set *set, uint32_t from, const sk_input *inputs, size_t count) {
    uint32_t old = find_table(set, from, inputs, count);
    if (old != NEW_TABLE && is_full(set, size_of(set->tables[old].totals)))
        return set->tables[old].input_count;
    return is_full(set, size_of(sk_input_add_up(inputs, 1)));
}

/* Full tables stay as they are, and the inputs between them are gathered. So beyond the new inputs, at most a
 * few full sizes are compiled again. */
static void divide(const sk_input_set *set, const sk_input *inputs, uint32_t count, division *into) {
    into->count = 0;
    for (uint32_t first = 0, from = 0, end; first < count; first = end) {
        end = first + full_table_at(set, from, inputs + first, count - first);
        if (end == first)
            for (size_t size = 0;
                 end < count && !is_full(set, size) && !full_table_at(set, from, inputs + end, count - end);)
                size += size_of(sk_input_add_up(&inputs[end++], 1));
        uint32_t old = find_table(set, from, inputs + first, count - first);
        if (old != NEW_TABLE && set->tables[old].input_count == end - first)
            from = old + 1;
        else
            old = NEW_TABLE;
        into->tables[into->count].first_input = first;
        into->tables[into->count].input_count = end - first;
        into->tables[into->count++].old = old;
    }
}

static bool is_kept(const division *parts, uint32_t old) {
    bool kept = false;
    for (uint32_t t = 0; t < parts->count; t++)
        kept |= parts->tables[t].old == old;
    return kept;
}

size_t sk_input_set_replace_cost(const sk_input_set *set, const sk_input *inputs, size_t count) {
    if (count > SK_MAX_INPUTS || is_only_revised(set, inputs, count))
        return 0;
    division parts;
    divide(set, inputs, (uint32_t)count, &parts);
    size_t cost = 0, copies = (parts.count + 1) * (set->neurons / 32);
    for (uint32_t t = 0; t < parts.count; t++)
        if (parts.tables[t].old == NEW_TABLE)
            cost +=
                size_of(sk_input_add_up(inputs + parts.tables[t].first_input, parts.tables[t].input_count));
    for (uint32_t old = 0; old < set->host.table_count; old++)
        copies += is_kept(&parts, old) ? 0 : size_of(set->tables[old].totals);
    return cost + copies / COPIES_PER_ENTRY + (set->model->combine ? set->host.row_count : 0);
}

/* ---- Combining a neuron's inputs ---- */

static char *combined_row(const sk_input_set *set, const sk_inputs *view, uint32_t row) {
    return (char *)view->combined + row * set->model->combined_bytes;
}

static bool has_own_rows(const sk_input_set *set, const sk_compiled_table *table) {
    return table->view.row_count && (!set->model->combine || table->totals.terms);
}

/* Makes the records of this table's neurons, or of those among them that still have one. */
static void combine(sk_input_set *set, const sk_input_table *table) {
    uint32_t values_at[SK_MAX_INPUTS];
    for (uint32_t i = 0; i < set->host.count; i++)
        values_at[i] = sk_input_values_at(&set->host.headers[i], set->combined_at);
    for (const uint32_t *neuron = table->neurons; neuron < table->neurons + table->row_count; neuron++) {
        uint32_t row = sk_row_of(set->host.index, *neuron);
        if (row == SK_NO_ROW)
            continue;
        set->model->combine(set->constants, &set->host, values_at, *neuron,
                            combined_row(set, &set->host, row));
        set->first_changed_row = set->end_changed_row ? (uint32_t)sk_min(set->first_changed_row, row) : row;
        set->end_changed_row = (uint32_t)sk_max(set->end_changed_row, row + 1);
    }
}

static void carry_records_over(const sk_input_set *old, const division *parts, sk_input_set *set) {
    for (uint32_t from = 0, to = 0; from < old->host.row_count && to < set->host.row_count;) {
        uint32_t was = old->host.neurons[from], is = set->host.neurons[to];
        if (was == is)
            memcpy(combined_row(set, &set->host, to), combined_row(old, &old->host, from),
                   set->model->combined_bytes);
        from += was <= is;
        to += is <= was;
    }
    for (uint32_t t = 0; t < old->host.table_count; t++)
        if (!is_kept(parts, t) && has_own_rows(old, &old->tables[t]))
            combine(set, &old->tables[t].view);
    set->end_changed_row = 0; /* the whole block is about to be copied */
}

/* ---- Replacing the list ---- */

static sk_input_header header_of(const sk_input *input, uint32_t first_value) {
    sk_input_header header = {.first_value = first_value,
                              .frames = 1,
                              .frame_steps = 1,
                              .kind = (uint8_t)input->kind,
                              .muted = input->muted,
                              .waives_refractory = input->waives_refractory};
    if (input->kind == SK_DRIVE) {
        header.origin = input->origin;
        header.period = input->period;
        header.on_steps = input->on_steps;
        header.frame_values = (uint32_t)input->neuron_count;
        header.frame_steps = (uint32_t)sk_max(input->frame_steps, 1);
        header.frames = (uint32_t)sk_max(input->value_count / sk_max(input->neuron_count, 1), 1);
    }
    return header;
}

/* A lone table's rows serve as the rows of all. */
static bool shares_rows(const sk_input_set *set) {
    return set->host.table_count == 1 && has_own_rows(set, &set->tables[0]);
}

/* `list` chooses between the two lists of tables, which point into the host's memory and the device's. */
static size_t lay_out(const sk_input_set *set, char *block, unsigned list, sk_inputs *view) {
    sk_carver carver = {.block = block, .alignment = 8};
    size_t rows = set->model->combine ? view->row_count : 0;
    view->headers = sk_carve(&carver, view->count * sizeof *view->headers);
    const sk_input_table *lists[2];
    for (unsigned k = 0; k < 2; k++)
        lists[k] = sk_carve(&carver, view->table_count * sizeof *view->tables);
    view->tables = lists[list];
    view->combined = sk_carve(&carver, rows * set->model->combined_bytes);
    bool shared = shares_rows(set);
    view->index =
        shared ? view->first_table.index : sk_carve(&carver, (set->neurons / 32 + 1) * sizeof(sk_rank_word));
    view->neurons = shared ? view->first_table.neurons : sk_carve(&carver, rows * sizeof(uint32_t));
    return carver.used + carver.alignment; /* never empty */
}

/* Makes the block, on the host, and returns its size; 0 if there is no memory. */
static size_t join_tables(sk_input_set *set) {
    sk_inputs *host = &set->host;
    size_t words = set->neurons / 32 + 1;
    sk_rank_word *index = NULL;
    if (host->table_count)
        host->first_table = set->tables[0].view;
    host->row_count = host->first_table.row_count;
    if (!shares_rows(set)) {
        if (!(index = calloc(words, sizeof *index)))
            return 0;
        for (const sk_compiled_table *table = set->tables; table < set->tables + host->table_count; table++)
            for (size_t word = has_own_rows(set, table) ? words : 0; word-- > 0;)
                index[word].bits |= table->view.index[word].bits;
        host->row_count = sk_rank_words(index, words);
    }
    size_t bytes = lay_out(set, NULL, 0, host);
    set->block = calloc(1, bytes);
    lay_out(set, set->block, 0, host);
    if (set->block && index)
        memcpy((void *)host->index, index, words * sizeof *index);
    if (set->block && index && set->model->combine)
        sk_rank_list(index, words, (uint32_t *)host->neurons);
    free(index);
    return set->block ? bytes : 0;
}

static void describe_tables(sk_input_set *set) {
    sk_input_table *lists = (sk_input_table *)set->host.tables;
    for (uint32_t t = 0; t < set->host.table_count; t++) {
        const sk_compiled_table *table = &set->tables[t];
        lists[t] = table->view;
        lists[set->host.table_count + t] = sk_table_on_device(table, set->neurons);
        for (uint32_t i = table->view.first_input, value = 0, end = i + table->input_count; i < end; i++) {
            ((sk_input_header *)set->host.headers)[i] = header_of(&set->given[i], value);
            value += (uint32_t)sk_input_add_up(&set->given[i], 1).values;
        }
    }
    set->on_device = set->host;
    if (set->host.table_count)
        set->on_device.first_table = lists[set->host.table_count];
}

static void revise(sk_input_set *set, sk_compiled_table *table, const sk_input *inputs) {
    for (uint32_t i = table->view.first_input, end = i + table->input_count; i < end; i++) {
        const sk_input *was = &set->given[i], *is = &inputs[i];
        bool revised = is->revision != was->revision;
        bool retimed = is->muted != was->muted || is->origin != was->origin ||
                       is->frame_steps != was->frame_steps || is->period != was->period ||
                       is->on_steps != was->on_steps || is->waives_refractory != was->waives_refractory;
        sk_input_header *header = (sk_input_header *)&set->host.headers[i];
        if (retimed)
            *header = header_of(is, header->first_value);
        if (revised || retimed)
            table->combined_until = 0;
        set->headers_changed |= retimed;
        set->revised[i] |= revised;
        set->given[i] = inputs[i];
    }
}

static sk_status add_table(sk_input_set *set, const sk_params *params, const sk_input *inputs, uint32_t count,
                           sk_compiled_table *table, sk_error *error) {
    for (uint32_t i = 0; i < count; i++)
        SK_TRY(sk_input_check(params, set->neurons, &inputs[i], error));
    bool on_gpu = set->device && set->device->info.backend != SK_CPU;
    if (!sk_table_compile(inputs, count, set->neurons, on_gpu, table))
        return sk_fail_host_memory(error, "the inputs");
    return set->device
               ? sk_buffer_mirror(set->device, set->account, table->block, table->bytes, &table->copy, error)
               : SK_OK;
}

/* The tables that are kept still belong to `old`, and come with the inputs as `old` knew them. */
static sk_status build(const sk_input_set *old, const sk_params *params, const sk_input *inputs,
                       const division *parts, sk_input_set *set, sk_error *error) {
    if (!set->given || !set->revised || !set->tables)
        return sk_fail_host_memory(error, "the inputs");
    for (uint32_t t = 0; t < parts->count; t++) {
        uint32_t first = parts->tables[t].first_input, count = parts->tables[t].input_count;
        sk_compiled_table *table = &set->tables[set->host.table_count++];
        if (parts->tables[t].old == NEW_TABLE) {
            SK_TRY(add_table(set, params, inputs + first, count, table, error));
            memcpy(set->given + first, inputs + first, count * sizeof *inputs);
        } else {
            *table = old->tables[parts->tables[t].old];
            memcpy(set->given + first, old->given + table->view.first_input, count * sizeof *inputs);
            memcpy(set->revised + first, old->revised + table->view.first_input, count * sizeof(bool));
        }
        table->view.first_input = first;
    }
    size_t bytes = join_tables(set);
    if (!bytes)
        return sk_fail_host_memory(error, "the inputs");
    describe_tables(set);
    if (set->model->combine)
        carry_records_over(old, parts, set);
    if (set->device)
        SK_TRY(sk_buffer_mirror(set->device, set->account, set->block, bytes, &set->copy, error));
    lay_out(set, set->copy.data, 1, &set->on_device);
    return SK_OK;
}

static sk_status check_totals(const sk_input *inputs, size_t count, sk_error *error) {
    if (count > SK_MAX_INPUTS)
        return sk_fail(error, SK_LIMIT, "%zu inputs pass the limit of %d", count, SK_MAX_INPUTS);
    sk_input_totals sum = sk_input_add_up(inputs, count);
    if (sum.terms + sum.events > SK_MAX_INPUT_ENTRIES)
        return sk_fail(error, SK_LIMIT, "the inputs have %zu neurons and events, past the limit of %u",
                       sum.terms + sum.events, SK_MAX_INPUT_ENTRIES);
    if (sum.values > SK_MAX_INPUT_VALUES)
        return sk_fail(error, SK_LIMIT, "the inputs have %zu values, past the limit of %u", sum.values,
                       SK_MAX_INPUT_VALUES);
    return SK_OK;
}

static sk_status rebuild(sk_input_set *set, const sk_params *params, const sk_input *inputs, size_t count,
                         sk_error *error) {
    SK_TRY(check_totals(inputs, count, error));
    division parts;
    divide(set, inputs, (uint32_t)count, &parts);
    sk_input_set built = {.model = set->model,
                          .constants = set->constants,
                          .neurons = set->neurons,
                          .device = set->device,
                          .account = set->account,
                          .host.count = (uint32_t)count,
                          .given = calloc(count + 1, sizeof *inputs),
                          .tables = calloc(parts.count + 1, sizeof *set->tables),
                          .revised = calloc(count + 1, sizeof(bool)),
                          .combined_at = set->combined_at};
    sk_status status = build(set, params, inputs, &parts, &built, error);
    for (uint32_t t = 0; t < built.host.table_count; t++)
        if (parts.tables[t].old != NEW_TABLE)
            *(status == SK_OK ? &set->tables[parts.tables[t].old] : &built.tables[t]) =
                (sk_compiled_table){0};
    sk_input_set_free(status == SK_OK ? set : &built);
    if (status == SK_OK)
        *set = built;
    return status;
}

sk_status sk_input_set_replace(sk_input_set *set, const sk_params *params, const sk_input *inputs,
                               size_t count, sk_error *error) {
    if (!is_only_revised(set, inputs, count))
        SK_TRY(rebuild(set, params, inputs, count, error));
    for (uint32_t t = 0; t < set->host.table_count; t++)
        revise(set, &set->tables[t], inputs);
    return SK_OK;
}

void sk_input_set_free(sk_input_set *set) {
    for (uint32_t t = 0; t < set->host.table_count; t++) {
        sk_buffer_free(&set->tables[t].copy);
        free(set->tables[t].block);
    }
    sk_buffer_free(&set->copy);
    free(set->block);
    free(set->tables);
    free(set->revised);
    free(set->given);
}

/* ---- Before a slice ---- */

/* The first step after `step` at which sk_input_values_at may differ. */
static uint64_t next_change(const sk_input_header *input, uint64_t step) {
    if (input->muted || (input->frames == 1 && input->period == 0))
        return UINT64_MAX;
    if (step < input->origin)
        return input->origin;
    uint64_t age = step - input->origin, wait = UINT32_MAX;
    if (input->frames > 1)
        wait = input->frame_steps - age % input->frame_steps;
    if (input->period) {
        uint64_t phase = age % input->period;
        wait = sk_min(wait, (phase < input->on_steps ? input->on_steps : input->period) - phase);
    }
    return step + wait;
}

static bool needs_combining(const sk_input_set *set, const sk_compiled_table *table, uint64_t step) {
    return set->model->combine && table->totals.terms &&
           (step < table->combined_from || step >= table->combined_until);
}

/* Adds a change for each revised input, into these tables. */
static size_t take_revised(sk_input_set *set, const sk_input_table *tables, sk_input_change *changes) {
    size_t count = 0;
    for (uint32_t t = 0; t < set->host.table_count; t++) {
        for (uint32_t i = tables[t].first_input, end = i + set->tables[t].input_count; i < end; i++) {
            const sk_input *input = &set->given[i];
            if (set->revised[i])
                changes[count++] =
                    (sk_input_change){(double *)tables[t].values + set->host.headers[i].first_value,
                                      input->values, input->value_type, input->value_count};
            set->revised[i] = false;
        }
    }
    return count;
}

uint64_t sk_input_set_refresh(sk_input_set *set, uint64_t step) {
    if (set->model->combine || set->device->info.backend == SK_CPU) { /* else only a GPU reads the values */
        sk_input_change changes[SK_MAX_INPUTS];
        for (size_t k = take_revised(set, set->host.tables, changes); k-- > 0;)
            sk_widen(changes[k].type, changes[k].from, changes[k].words, changes[k].to);
    }
    uint64_t until = UINT64_MAX;
    set->combined_at = step;
    for (sk_compiled_table *table = set->tables; table < set->tables + set->host.table_count; table++) {
        if (needs_combining(set, table, step)) {
            combine(set, &table->view);
            table->combined_from = step;
            table->combined_until = UINT64_MAX;
            for (uint32_t i = table->view.first_input, end = i + table->input_count; i < end; i++)
                table->combined_until =
                    sk_min(table->combined_until, next_change(&set->host.headers[i], step));
        }
        if (set->model->combine && table->totals.terms)
            until = sk_min(until, table->combined_until);
    }
    return until - step;
}

size_t sk_input_set_refresh_cost(const sk_input_set *set, uint64_t step) {
    size_t cost = 0, terms = 0;
    for (uint32_t i = 0; i < set->host.count; i++)
        cost += set->revised[i] ? set->given[i].value_count : 0;
    for (const sk_compiled_table *table = set->tables; table < set->tables + set->host.table_count; table++)
        terms += needs_combining(set, table, step) ? table->totals.terms : 0;
    size_t rows = terms || set->end_changed_row ? set->host.row_count : 0; /* at most, in the range to copy */
    return cost + terms * COPIES_PER_ENTRY + rows * set->model->combined_bytes / sizeof(double);
}

size_t sk_input_set_count_changes(const sk_input_set *set, size_t *words) {
    size_t count = 2, rows = set->end_changed_row ? set->end_changed_row - set->first_changed_row : 0;
    size_t headers = set->headers_changed ? set->host.count : 0;
    *words = (rows * set->model->combined_bytes + headers * sizeof *set->host.headers) / sizeof(double);
    for (uint32_t i = 0; i < set->host.count; i++) {
        count += set->revised[i];
        *words += set->revised[i] ? set->given[i].value_count : 0;
    }
    return count;
}

size_t sk_input_set_take_changes(sk_input_set *set, sk_input_change *changes) {
    const sk_inputs *host = &set->host;
    size_t count = take_revised(set, host->tables + host->table_count, changes);
    if (set->headers_changed && !set->model->combine)
        changes[count++] = (sk_input_change){(void *)set->on_device.headers, host->headers, SK_F64,
                                             host->count * sizeof *host->headers / sizeof(double)};
    uint32_t first = set->first_changed_row, end = set->end_changed_row;
    if (end)
        changes[count++] =
            (sk_input_change){combined_row(set, &set->on_device, first), combined_row(set, host, first),
                              SK_F64, (end - first) * set->model->combined_bytes / sizeof(double)};
    set->headers_changed = false;
    set->end_changed_row = 0;
    return count;
}
