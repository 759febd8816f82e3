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

static Spiked__V1__Array *encode_values(spiked_client *client, const spiked_input *input) {
    bool one_for_all = !input->values.type && !input->values.count;
    return encode_array(client, one_for_all ? spiked_f64(&input->value, 1) : input->values);
}

Spiked__V1__Input *encode_input(spiked_client *client, const spiked_input *input) {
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
        return message;
    case SPIKED_PULSE:
        message->kind_case = SPIKED__V1__INPUT__KIND_PULSE;
        message->pulse = NEW(client, pulse);
        message->pulse->amount = input->value;
        message->pulse->period = input->period;
        message->pulse->on_steps = input->on_steps;
        message->pulse->origin = input->origin;
        return message;
    case SPIKED_VISION:
        message->kind_case = SPIKED__V1__INPUT__KIND_VISION;
        message->vision = NEW(client, vision);
        message->vision->x = encode_array(client, input->x);
        message->vision->y = encode_array(client, input->y);
        message->vision->left_eye = encode_array(client, input->left_eye);
        message->vision->gain = input->value;
        message->vision->image = encode_image(client, input->image);
        return message;
    case SPIKED_NOISE:
        message->kind_case = SPIKED__V1__INPUT__KIND_NOISE;
        message->noise = NEW(client, noise);
        message->noise->kicks = input->kicks;
        message->noise->kick = input->value;
        return message;
    case SPIKED_POISSON:
        message->kind_case = SPIKED__V1__INPUT__KIND_POISSON;
        message->poisson = NEW(client, poisson);
        message->poisson->rates_hz = encode_values(client, input);
        message->poisson->waives_refractory = !input->keep_refractory;
        return message;
    case SPIKED_EVENTS:
        message->kind_case = SPIKED__V1__INPUT__KIND_EVENTS;
        message->events = NEW(client, events);
        message->events->steps = encode_array(client, input->steps);
        message->events->amounts = encode_values(client, input);
        return message;
    case SPIKED_SILENCE:
        message->kind_case = SPIKED__V1__INPUT__KIND_SILENCE;
        message->silence = NEW(client, silence);
        return message;
    case SPIKED_REFRACTORY:
        message->kind_case = SPIKED__V1__INPUT__KIND_REFRACTORY;
        message->refractory = NEW(client, refractory);
        message->refractory->periods_ms = encode_values(client, input);
        return message;
    }
    escape(client, failure(SPIKED_INVALID, "the input '%s' needs a kind, such as SPIKED_DRIVE",
                           input->name ? input->name : ""));
}

static Spiked__V1__InputUpdate *encode_update(spiked_client *client, const spiked_change *change) {
    Spiked__V1__InputUpdate *message = NEW(client, input_update);
    message->name = (char *)change->update;
    if (change->image) {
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
        escape(client, failure(SPIKED_INVALID, "a change is only one of define, update, remove and reward"));
    if (!change->update && (change->image || change->values.count))
        escape(client, failure(SPIKED_INVALID, "a change has new values, but `update` names no input"));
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

spiked_status spiked_change_inputs(spiked_client *client, spiked_ref network, const spiked_change *changes,
                                   size_t count, spiked_lateness lateness, spiked_landing *landing) {
    ENTER(client);
    Spiked__V1__ChangeInputs *call = NEW(client, change_inputs);
    call->network = encode_ref(client, network);
    ENCODE_EACH(client, call, changes, changes, count, encode_change);
    call->apply_late = lateness == SPIKED_APPLY_LATE;
    const Spiked__V1__ChangesLanded *reply = RPC(client, CHANGE_INPUTS, call, LANDED);
    if (landing)
        *landing = (spiked_landing){
            .epoch = reply->epoch, .steps = reply->steps, .count = reply->n_steps, .late = reply->late};
    return SPIKED_OK;
}
