/* Calls about gains, learning and readouts. */
#include "convert.h"

spiked_status spiked_read_gains(spiked_client *client, spiked_ref network, spiked_gains *gains) {
    ENTER(client);
    const Spiked__V1__Gains *reply = RPC(client, READ_GAINS, encode_ref(client, network), GAINS);
    if (gains)
        *gains = (spiked_gains){decode_array(client, reply->edges), decode_array(client, reply->values)};
    return SPIKED_OK;
}

spiked_status spiked_write_gains(spiked_client *client, spiked_ref network, const spiked_gains *gains) {
    ENTER(client);
    require(client, gains, 1, "gains");
    Spiked__V1__WriteGains *call = NEW(client, write_gains);
    call->network = encode_ref(client, network);
    call->gains = encode_gains(client, gains);
    RPC(client, WRITE_GAINS, call, DONE);
    return SPIKED_OK;
}

spiked_learning_info decode_learning(spiked_client *client, const Spiked__V1__LearningInfo *learning) {
    if (!learning)
        return (spiked_learning_info){0};
    spiked_learning_info info = {.edge_count = learning->edge_count,
                                 .frozen = learning->frozen,
                                 .edges = decode_array(client, learning->edges)};
    info.rule = decode_parameters(client, learning->rule, &info.rule_count);
    return info;
}

spiked_status spiked_set_learning(spiked_client *client, spiked_ref network, const spiked_learning *learning,
                                  spiked_learning_info *info) {
    ENTER(client);
    require(client, learning, 1, "learning");
    Spiked__V1__SetLearning *call = NEW(client, set_learning);
    call->network = encode_ref(client, network);
    refuse_unused(client, neurons_given(learning->sources) && !learning->strongest, "sources",
                  "without `strongest`");
    refuse_unused(client, neurons_given(learning->targets) && !learning->strongest, "targets",
                  "without `strongest`");
    if (learning->strongest) {
        refuse_unused(client, array_given(learning->edges), "edges", "beside `strongest`");
        call->choice_case = SPIKED__V1__SET_LEARNING__CHOICE_STRONGEST;
        call->strongest = NEW(client, strongest_edges);
        call->strongest->sources = encode_neurons(client, &learning->sources);
        call->strongest->targets = encode_neurons(client, &learning->targets);
        call->strongest->count = learning->strongest;
    } else {
        bool ends = !array_given(learning->edges);
        refuse_unused(client, ends && learning->rule_count, "rule", "unless edges are chosen");
        refuse_unused(client, ends && learning->frozen, "frozen",
                      "unless edges are chosen; call spiked_freeze_learning");
        call->choice_case = SPIKED__V1__SET_LEARNING__CHOICE_EDGES;
        call->edges = encode_array(client, learning->edges.count ? learning->edges : spiked_u32(NULL, 0));
    }
    call->rule = encode_parameters(client, &spiked__v1__learning_rule__descriptor, learning->rule,
                                   learning->rule_count);
    call->frozen = learning->frozen;
    const Spiked__V1__LearningInfo *reply = RPC(client, SET_LEARNING, call, LEARNING);
    if (info)
        *info = decode_learning(client, reply);
    return SPIKED_OK;
}

spiked_status spiked_freeze_learning(spiked_client *client, spiked_ref network, bool frozen) {
    ENTER(client);
    Spiked__V1__SetLearning *call = NEW(client, set_learning);
    call->network = encode_ref(client, network);
    call->frozen = frozen;
    RPC(client, SET_LEARNING, call, LEARNING);
    return SPIKED_OK;
}

Spiked__V1__Readout *encode_readout(spiked_client *client, const spiked_readout *readout) {
    if (!readout)
        return NULL;
    refuse_unused(client, readout->packed && !readout->weights.count, "packed", "without `weights`");
    refuse_unused(client, readout->tau_ms != 0 && !neurons_given(readout->neurons), "tau_ms",
                  "without `neurons`");
    Spiked__V1__Readout *message = NEW(client, readout);
    message->name = (char *)readout->name;
    message->neurons = encode_neurons(client, &readout->neurons);
    message->tau_ms = readout->tau_ms;
    message->weights = encode_array(client, readout->weights);
    message->bias = encode_array(client, readout->bias);
    message->packed = readout->packed;
    return message;
}

spiked_status spiked_set_readout(spiked_client *client, spiked_ref network, const spiked_readout *readout) {
    ENTER(client);
    require(client, readout, 1, "readout");
    Spiked__V1__SetReadout *call = NEW(client, set_readout);
    call->network = encode_ref(client, network);
    call->change_case = SPIKED__V1__SET_READOUT__CHANGE_DEFINE;
    call->define = encode_readout(client, readout);
    RPC(client, SET_READOUT, call, NETWORK);
    return SPIKED_OK;
}

spiked_status spiked_remove_readout(spiked_client *client, spiked_ref network, const char *name) {
    ENTER(client);
    Spiked__V1__SetReadout *call = NEW(client, set_readout);
    call->network = encode_ref(client, network);
    call->change_case = SPIKED__V1__SET_READOUT__CHANGE_REMOVE;
    call->remove = (char *)name;
    RPC(client, SET_READOUT, call, NETWORK);
    return SPIKED_OK;
}
