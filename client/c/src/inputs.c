/* Inputs and their changes. */
#include "convert.h"

static Spiked__V1__Image *encode_image(spiked_client *client, const spiked_image *image) {
    if (!image)
        return NULL;
    Spiked__V1__Image *message = NEW(client, image);
    message->width = image->width;
    message->height = image->height;
    message->channels = image->channels;
    message->pixels = encode_array(client, image->pixels);
    return message;
}

/* Refuses each field that is set, but that the input's kind does not use. */
static void check_fields(spiked_client *client, const spiked_input *input) {
    static const char *const kinds[] = {
        [SPIKED_DRIVE] = "on a SPIKED_DRIVE",     [SPIKED_PULSE] = "on a SPIKED_PULSE",
        [SPIKED_VISION] = "on a SPIKED_VISION",   [SPIKED_NOISE] = "on a SPIKED_NOISE",
        [SPIKED_POISSON] = "on a SPIKED_POISSON", [SPIKED_EVENTS] = "on a SPIKED_EVENTS",
        [SPIKED_SILENCE] = "on a SPIKED_SILENCE", [SPIKED_REFRACTORY] = "on a SPIKED_REFRACTORY"};
    if (!input->kind || (size_t)input->kind >= sizeof kinds / sizeof *kinds)
        FAIL(client, SPIKED_INVALID, "the input '%s' needs a kind, such as SPIKED_DRIVE",
             input->name ? input->name : "");
#define ON(kind) (1U << SPIKED_##kind)
    const struct {
        const char *name;
        bool given;
        unsigned kinds;
    } fields[] = {
        {"neurons", neurons_given(input->neurons), ~ON(NOISE)},
        {"values", array_given(input->values), ON(DRIVE) | ON(POISSON) | ON(EVENTS) | ON(REFRACTORY)},
        {"value", input->value != 0, ~ON(SILENCE)},
        {"origin", input->origin, ON(DRIVE) | ON(PULSE)},
        {"fixed_origin", input->fixed_origin, ON(DRIVE) | ON(PULSE)},
        {"frame_steps", input->frame_steps, ON(DRIVE)},
        {"period", input->period, ON(PULSE)},
        {"on_steps", input->on_steps, ON(PULSE)},
        {"kicks", input->kicks, ON(NOISE)},
        {"keep_refractory", input->keep_refractory, ON(POISSON)},
        {"waive_refractory", input->waive_refractory, ON(POISSON)},
        {"steps", array_given(input->steps), ON(EVENTS)},
        {"x", array_given(input->x), ON(VISION)},
        {"y", array_given(input->y), ON(VISION)},
        {"left_eye", array_given(input->left_eye), ON(VISION)},
        {"image", input->image, ON(VISION)},
    };
#undef ON
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        refuse_unused(client, fields[i].given && !(fields[i].kinds >> input->kind & 1), fields[i].name,
                      kinds[input->kind]);
    refuse_unused(client, input->value != 0 && array_given(input->values), "value", "beside `values`");
    refuse_unused(client, input->keep_refractory && input->waive_refractory, "keep_refractory",
                  "beside `waive_refractory`");
    refuse_unused(client, input->period && !input->on_steps, "period", "without `on_steps`");
    if (input->kind == SPIKED_PULSE && !input->period) {
        refuse_unused(client, input->on_steps, "on_steps",
                      "without a `period`; for one pulse, set the change's `expires_after`");
        refuse_unused(client, input->origin, "origin",
                      "without a `period`; to start later, set the change's `at_step`");
    }
}

static Spiked__V1__Array *encode_values(spiked_client *client, const spiked_input *input) {
    return encode_array(client, array_given(input->values) ? input->values : spiked_f64(&input->value, 1));
}

Spiked__V1__Input *encode_input(spiked_client *client, const spiked_input *input) {
    check_fields(client, input);
    Spiked__V1__Input *message = NEW(client, input);
    message->name = (char *)input->name;
    message->neurons = encode_neurons(client, &input->neurons);
    switch (input->kind) {
    case SPIKED_DRIVE:
        message->kind_case = SPIKED__V1__INPUT__KIND_DRIVE;
        message->drive = NEW(client, drive);
        message->drive->values = encode_values(client, input);
        message->drive->frame_steps = input->frame_steps;
        message->drive->origin = input->origin;
        if (input->origin || input->fixed_origin)
            message->drive->has_origin_case = SPIKED__V1__DRIVE__HAS_ORIGIN_ORIGIN;
        break;
    case SPIKED_PULSE:
        message->kind_case = SPIKED__V1__INPUT__KIND_PULSE;
        message->pulse = NEW(client, pulse);
        message->pulse->amount = input->value;
        message->pulse->period = input->period;
        message->pulse->on_steps = input->on_steps;
        message->pulse->origin = input->origin;
        if (input->origin || input->fixed_origin)
            message->pulse->has_origin_case = SPIKED__V1__PULSE__HAS_ORIGIN_ORIGIN;
        break;
    case SPIKED_VISION:
        message->kind_case = SPIKED__V1__INPUT__KIND_VISION;
        message->vision = NEW(client, vision);
        message->vision->x = encode_array(client, input->x);
        message->vision->y = encode_array(client, input->y);
        message->vision->left_eye = encode_array(client, input->left_eye);
        message->vision->gain = input->value;
        message->vision->image = encode_image(client, input->image);
        break;
    case SPIKED_NOISE:
        message->kind_case = SPIKED__V1__INPUT__KIND_NOISE;
        message->noise = NEW(client, noise);
        message->noise->kicks = input->kicks;
        message->noise->kick = input->value;
        break;
    case SPIKED_POISSON:
        message->kind_case = SPIKED__V1__INPUT__KIND_POISSON;
        message->poisson = NEW(client, poisson);
        message->poisson->rates_hz = encode_values(client, input);
        message->poisson->waives_refractory = input->waive_refractory;
        break;
    case SPIKED_EVENTS:
        message->kind_case = SPIKED__V1__INPUT__KIND_EVENTS;
        message->events = NEW(client, events);
        message->events->steps = encode_array(client, input->steps);
        message->events->amounts = encode_values(client, input);
        break;
    case SPIKED_SILENCE:
        message->kind_case = SPIKED__V1__INPUT__KIND_SILENCE;
        message->silence = NEW(client, silence);
        break;
    case SPIKED_REFRACTORY:
        message->kind_case = SPIKED__V1__INPUT__KIND_REFRACTORY;
        message->refractory = NEW(client, refractory);
        message->refractory->periods_ms = encode_values(client, input);
        break;
    }
    return message;
}

static Spiked__V1__InputUpdate *encode_update(spiked_client *client, const spiked_change *change) {
    Spiked__V1__InputUpdate *message = NEW(client, input_update);
    message->name = (char *)change->update;
    if (change->image) {
        refuse_unused(client, array_given(change->values), "values", "beside `image`");
        message->content_case = SPIKED__V1__INPUT_UPDATE__CONTENT_IMAGE;
        message->image = encode_image(client, change->image);
    } else {
        message->content_case = SPIKED__V1__INPUT_UPDATE__CONTENT_VALUES;
        message->values = encode_array(client, change->values);
    }
    return message;
}

Spiked__V1__InputChange *encode_change(spiked_client *client, const spiked_change *change) {
    if (!!change->define + !!change->update + !!change->remove + (change->reward != 0) > 1)
        FAIL(client, SPIKED_INVALID, "a change is only one of define, update, remove and reward");
    if (!change->update) {
        refuse_unused(client, array_given(change->values), "values", "unless `update` names an input");
        refuse_unused(client, change->image, "image", "unless `update` names an input");
        refuse_unused(client, change->expires_after && !change->define, "expires_after",
                      "without `define` or `update`");
    }
    Spiked__V1__InputChange *message = NEW(client, input_change);
    if (change->scheduled || change->at_step) {
        message->when_case = SPIKED__V1__INPUT_CHANGE__WHEN_AT_STEP;
        message->at_step = change->at_step;
    }
    message->expires_after = change->expires_after;
    if (change->define) {
        message->change_case = SPIKED__V1__INPUT_CHANGE__CHANGE_DEFINE;
        message->define = encode_input(client, change->define);
    } else if (change->update) {
        message->change_case = SPIKED__V1__INPUT_CHANGE__CHANGE_UPDATE;
        message->update = encode_update(client, change);
    } else if (change->remove) {
        message->change_case = SPIKED__V1__INPUT_CHANGE__CHANGE_REMOVE;
        message->remove = (char *)change->remove;
    } else {
        message->change_case = SPIKED__V1__INPUT_CHANGE__CHANGE_REWARD;
        message->reward = change->reward;
    }
    return message;
}

const Spiked__V1__Frames *change_inputs(spiked_client *client, spiked_ref network,
                                        const spiked_change *changes, size_t count, spiked_lateness lateness,
                                        spiked_landing *landing, Spiked__V1__ReadFrames *then_read) {
    Spiked__V1__ChangeInputs *call = NEW(client, change_inputs);
    call->network = encode_ref(client, network);
    ENCODE_EACH(client, call, changes, changes, count, encode_change);
    if ((unsigned)lateness > SPIKED_APPLY_LATE)
        FAIL(client, SPIKED_INVALID, "lateness is SPIKED_REFUSE_LATE or SPIKED_APPLY_LATE, not %d", lateness);
    call->apply_late = lateness == SPIKED_APPLY_LATE;
    call->then_read = then_read;
    const Spiked__V1__ChangesLanded *reply = RPC(client, CHANGE_INPUTS, call, LANDED);
    if (landing)
        *landing = (spiked_landing){
            .epoch = reply->epoch, .steps = reply->steps, .count = reply->n_steps, .late = reply->late};
    if (then_read && !reply->frames)
        FAIL(client, SPIKED_PROTOCOL, "the server's reply has no frames");
    return reply->frames;
}

spiked_status spiked_change_inputs(spiked_client *client, spiked_ref network, const spiked_change *changes,
                                   size_t count, spiked_lateness lateness, spiked_landing *landing) {
    ENTER(client);
    change_inputs(client, network, changes, count, lateness, landing, NULL);
    return SPIKED_OK;
}
