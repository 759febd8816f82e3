/* The model of a network or job: a built-in one, or a description from a file, with its settings. */
#include "verb.h"

#include <string.h>

static void *take(void *unused, size_t bytes) {
    (void)unused;
    return scratch(bytes, 1);
}

static void leave(void *unused, void *memory) {
    (void)unused, (void)memory;
}

static Spiked__V1__Description *read_description(const char *path) {
    spiked_array file = read_file(path);
    Spiked__V1__Model *model =
        spiked__v1__model__unpack(&(ProtobufCAllocator){take, leave, NULL}, file.count, file.data);
    if (!model || model->kind_case != SPIKED__V1__MODEL__KIND_DESCRIPTION)
        fail_usage("%s is not a whole description, as Python's Description.save writes it", path);
    return model->description;
}

static Spiked__V1__Field *field_among(const char *owner, Spiked__V1__Field **fields, size_t count,
                                      const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(text_of("%s%s%s", owner, *owner ? "." : "", fields[i]->name), name) == 0)
            return fields[i];
    return NULL;
}

static Spiked__V1__Field *find_field(const Spiked__V1__Description *description, const char *name) {
    Spiked__V1__Field *found = field_among("", description->fields, description->n_fields, name);
    for (size_t i = 0; !found && i < description->n_populations; i++) {
        const Spiked__V1__Population *owner = description->populations[i];
        found = field_among(owner->name, owner->fields, owner->n_fields, name);
    }
    for (size_t i = 0; !found && i < description->n_projections; i++) {
        const Spiked__V1__Projection *owner = description->projections[i];
        found = field_among(owner->name, owner->fields, owner->n_fields, name);
    }
    if (!found)
        fail_usage("the description has no field '%s'; name one as OWNER.FIELD", name);
    return found;
}

static void set_description(const command *self, const char *path) {
    if (given(self, "--model"))
        fail_usage("give only one of --model and --description");
    Spiked__V1__Model *model = message_at(self->message, "model");
    model->kind_case = SPIKED__V1__MODEL__KIND_DESCRIPTION;
    model->description = read_description(path);
    size_t position = 0;
    for (const char *text; (text = next_given(self, "--set", &position));) {
        char *value, *name = split_pair(text, '=', "NAME=VALUE", &value);
        Spiked__V1__Field *field = find_field(model->description, name);
        field->first_case = SPIKED__V1__FIELD__FIRST_NUMBER;
        field->number = parse_real(value, name);
    }
}

void set_model(const command *self, const char *otherwise) {
    if (given(self, "--description")) {
        set_description(self, given(self, "--description"));
        return;
    }
    const char *name = given(self, "--model") ? given(self, "--model") : otherwise;
    if (strcmp(name, "description") == 0)
        fail_usage("a description comes from a file: use --description FILE");
    message_at(self->message, text_of("model.%s", name));
    set_named_values(self, "--set", text_of("model.%s", name));
}
