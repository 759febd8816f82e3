#include "daemon/storage/document.h"

#include "daemon/base/limits.h"
#include "daemon/storage/folder.h"

#include <stdlib.h>
#include <string.h>

enum { RAW_TAG = 0, FIXED_ENGINE_ARRAYS = 3 };

static const struct {
    const ProtobufCMessageDescriptor *body;
    const char *noun;
} kinds[] = {
    [DOCUMENT_GRAPH] = {PB_DESCRIPTOR(graph_labels), "a graph"},
    [DOCUMENT_NETWORK] = {PB_DESCRIPTOR(stored_network), "a network"},
    [DOCUMENT_JOB] = {PB_DESCRIPTOR(stored_job), "a job"},
    [DOCUMENT_GRANTS] = {PB_DESCRIPTOR(stored_grants), "grants"},
    [DOCUMENT_TOKEN] = {PB_DESCRIPTOR(stored_token), "a token"},
    [DOCUMENT_CRASHES] = {PB_DESCRIPTOR(stored_crashes), "a count of crashes"},
};

const ProtobufCMessageDescriptor *document_body_type(enum document_kind kind) {
    return kinds[kind].body;
}

static bool is_list(const ProtobufCFieldDescriptor *field) {
    return field && field->label == PROTOBUF_C_LABEL_REPEATED && field->type == PROTOBUF_C_TYPE_MESSAGE;
}

static size_t *list_count(void *message, const ProtobufCFieldDescriptor *field) {
    return (size_t *)((char *)message + field->quantifier_offset);
}

static void *shallow_copy(struct arena *arena, const void *message, const ProtobufCMessageDescriptor *type) {
    return message ? memcpy(arena_record(arena, type->sizeof_message), message, type->sizeof_message)
                   : message_new(arena, type);
}

/* ---- A network's large arrays, which are raw sections ---- */

/* Gives the network a copy of its engine state, all of whose arrays are present, and lists those. */
static PB(Array) **own_engine_arrays(struct arena *arena, PB(StoredNetwork) *network, size_t *count) {
    PB(EngineState) *engine = network->engine =
        shallow_copy(arena, network->engine, PB_DESCRIPTOR(engine_state));
    PB(Gains) *gains = engine->gains = shallow_copy(arena, engine->gains, PB_DESCRIPTOR(gains));
    PB(Array) **fixed[FIXED_ENGINE_ARRAYS] = {&gains->edges, &gains->values, &engine->learning_edges};
    PB(StateArray) **fields = engine->arrays;
    PB_LIST(arena, engine, arrays, engine->n_arrays);
    *count = FIXED_ENGINE_ARRAYS + engine->n_arrays;
    PB(Array) **arrays = arena_record(arena, *count * sizeof *arrays);
    for (size_t i = 0, field = 0; i < *count; i++) {
        if (i >= FIXED_ENGINE_ARRAYS) {
            field = i - FIXED_ENGINE_ARRAYS;
            engine->arrays[field] = shallow_copy(arena, fields[field], PB_DESCRIPTOR(state_array));
        }
        PB(Array) **place = i < FIXED_ENGINE_ARRAYS ? fixed[i] : &engine->arrays[field]->values;
        arrays[i] = *place = shallow_copy(arena, *place, PB_DESCRIPTOR(array));
    }
    return arrays;
}

static void detach_arrays(struct arena *arena, struct document *document) {
    PB(Array) **arrays = own_engine_arrays(arena, document->body, &document->array_count);
    document->arrays = arena_record(arena, document->array_count * sizeof *document->arrays);
    for (size_t i = 0; i < document->array_count; i++) {
        document->arrays[i] = (struct section){arrays[i]->data.data, arrays[i]->data.len};
        arrays[i]->data.len = 0;
    }
}

static bool attach_arrays(struct arena *arena, struct document *document, struct fault *why) {
    size_t count;
    PB(Array) **arrays = own_engine_arrays(arena, document->body, &count);
    if (count != document->array_count)
        return fail(why, FAULT_STORAGE, "it has %zu arrays, and should have %zu", document->array_count,
                    count);
    for (size_t i = 0; i < count; i++)
        arrays[i]->data =
            (ProtobufCBinaryData){document->arrays[i].bytes, (uint8_t *)document->arrays[i].data};
    return true;
}

/* ---- Writing ---- */

static struct section_source source_of(const void *message, bool tagged, uint64_t tag) {
    return (struct section_source){
        tagged, tag, message, {NULL, message ? protobuf_c_message_get_packed_size(message) : 0}};
}

bool document_lay_out(struct arena *arena, const struct document *given, struct container *container,
                      struct fault *why) {
    const ProtobufCMessageDescriptor *type = kinds[given->kind].body;
    struct document document = *given;
    document.body = shallow_copy(arena, given->body, type);
    if (document.kind == DOCUMENT_NETWORK)
        detach_arrays(arena, &document);
    size_t count = 2 + document.array_count;
    for (const ProtobufCFieldDescriptor *field = type->fields; field < type->fields + type->n_fields; field++)
        count += is_list(field) ? *list_count(document.body, field) : 0;
    struct section_source *sections = arena_array(arena, count, sizeof *sections, why), *next = sections;
    if (!sections)
        return false;
    next += 2;
    for (size_t i = 0; i < document.array_count; i++)
        *next++ = (struct section_source){.tagged = true, .tag = RAW_TAG, .content = document.arrays[i]};
    for (const ProtobufCFieldDescriptor *field = type->fields; field < type->fields + type->n_fields;
         field++) {
        if (!is_list(field))
            continue;
        void **items = *(void ***)message_field(document.body, field);
        for (size_t i = 0; i < *list_count(document.body, field); i++)
            *next++ = source_of(items[i], true, field->id);
        *list_count(document.body, field) = 0;
    }
    sections[0] = source_of(document.entry, false, 0);
    sections[1] = source_of(document.body, false, 0);
    *container = (struct container){STORED_FORMAT, document.kind, sections, count};
    return true;
}

/* ---- Reading ---- */

static void *unpack_section(struct arena *arena, const ProtobufCMessageDescriptor *type,
                            struct section packed, struct fault *why) {
    void *message = message_unpack(arena, type, packed.data, packed.bytes, why);
    if (why->code == FAULT_INVALID)
        why->code = FAULT_STORAGE;
    return message;
}

/* Sections of format 1 have no tags, and are all raw. One that is too short for its tag has none that is
 * valid. */
static uint64_t next_tagged(struct container_reader *reader, struct section *section) {
    uint64_t tag = reader->format < 2 ? RAW_TAG : NEVER;
    *section = container_next(reader);
    if (tag != RAW_TAG && section->bytes >= sizeof tag) {
        memcpy(&tag, section->data, sizeof tag);
        *section = (struct section){(const uint8_t *)section->data + sizeof tag, section->bytes - sizeof tag};
    }
    return tag;
}

/* Reads the sections that come next and have the same tag as the first of them. */
static bool parse_run(struct arena *arena, struct container_reader *reader, size_t *left,
                      struct document *document, struct fault *why) {
    struct container_reader ahead = *reader;
    struct section section;
    uint64_t tag = next_tagged(&ahead, &section);
    size_t count = 1;
    while (count < *left && next_tagged(&ahead, &section) == tag)
        count++;
    *left -= count;
    const ProtobufCFieldDescriptor *field =
        tag < INT32_MAX ? protobuf_c_message_descriptor_get_field(kinds[document->kind].body, (unsigned)tag)
                        : NULL;
    if (tag == RAW_TAG ? document->array_count : !is_list(field) || *list_count(document->body, field))
        return fail(why, FAULT_STORAGE, "it has a section that is out of place");
    if (tag == RAW_TAG) {
        document->arrays = arena_array(arena, count, sizeof *document->arrays, why);
        while (document->arrays && document->array_count < count)
            next_tagged(reader, &document->arrays[document->array_count++]);
        return document->arrays != NULL;
    }
    void **items = *(void ***)message_field(document->body, field) =
        arena_array(arena, count, sizeof *items, why);
    for (size_t *have = list_count(document->body, field); items && *have < count; ++*have) {
        next_tagged(reader, &section);
        if (!(items[*have] = unpack_section(arena, field->descriptor, section, why)))
            return false;
    }
    return items != NULL;
}

bool document_parse(struct arena *arena, enum document_kind kind, struct section file,
                    struct document *document, struct fault *why) {
    struct container_reader reader;
    const char *problem;
    enum container_verdict verdict = container_open(file, &reader, &problem);
    if (verdict != CONTAINER_OK)
        return fail(why, verdict == CONTAINER_NEWER ? FAULT_UNSUPPORTED : FAULT_STORAGE, "%s", problem);
    if (reader.kind != kind || reader.count < 2)
        return fail(why, FAULT_STORAGE, "it does not hold %s", kinds[kind].noun);
    *document = (struct document){.kind = kind, .format = reader.format, .file_bytes = file.bytes};
    if (!(document->entry = unpack_section(arena, PB_DESCRIPTOR(file_entry), container_next(&reader), why)) ||
        !(document->body = unpack_section(arena, kinds[kind].body, container_next(&reader), why)))
        return false;
    for (size_t left = reader.count - 2; left;)
        if (!parse_run(arena, &reader, &left, document, why))
            return false;
    if (reader.format < STORED_FORMAT)
        document_migrate(document);
    return kind != DOCUMENT_NETWORK || reader.format < 2 || attach_arrays(arena, document, why);
}

bool document_read(struct arena *arena, enum document_kind kind, int folder, const char *name,
                   struct document *document, struct fault *why) {
    uint8_t *data;
    size_t bytes;
    if (!disk_ok(folder_read(folder, name, SIZE_MAX, &data, &bytes), "read", name, why))
        return false;
    arena_defer(arena, free, data);
    return document_parse(arena, kind, (struct section){data, bytes}, document, why);
}
