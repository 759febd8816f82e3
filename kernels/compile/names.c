/* The names that a description declares. */
#include <stdio.h>
#include <string.h>

#include "kernels/compile/compiler.h"
#include "kernels/compile/scanner.h"

static const char *const reserved[] = {
    "i",           "j",          "edge",         "edge_count",   "step", "dt",  "t",    "graph_weight",
    "input_drive", "input_rate", "input_events", "input_waiver", "pi",   "inf", "true", "false",
    "True",        "False",      "and",          "or",           "not",  "if",  "else",
};

sk_text sk_text_of(const char *text) {
    return (sk_text){text ? text : "", text ? strlen(text) : 0};
}

bool sk_text_is(sk_text text, const char *word) {
    return text.length == strlen(word) && !memcmp(text.text, word, text.length);
}

int sk_text_compare(const void *a, const void *b) {
    const sk_text *x = a, *y = b;
    return x->length != y->length ? (x->length < y->length ? -1 : 1) : memcmp(x->text, y->text, x->length);
}

bool sk_name_is_reserved(sk_text name) {
    for (size_t k = 0; k < SK_COUNT_OF(reserved); k++)
        if (sk_text_is(name, reserved[k]))
            return true;
    return false;
}

const sk_name *sk_look_up(const sk_compiler *compiler, const char *owner, sk_text name) {
    char whole[2 * SK_MAX_NAME + 2];
    if (!name.length || sk_name_length(name.text) < name.length || name.length > SK_MAX_NAME)
        return NULL;
    snprintf(whole, sizeof whole, "%s%s%.*s", owner ? owner : "", owner ? "." : "", (int)name.length,
             name.text);
    sk_text key = sk_text_of(whole);
    return sk_tree_find(&compiler->names, &key, sk_text_compare);
}

const char *sk_declare(sk_compiler *compiler, const char *owner, const char *name, sk_name_kind kind,
                       uint32_t index) {
    sk_text text = sk_text_of(name);
    sk_refuse_past(compiler, "bytes of a name", text.length, SK_MAX_NAME);
    if (!text.length || sk_name_length(text.text) != text.length)
        sk_refuse(compiler, SK_INVALID,
                  "'%.*s' is not a name: use ASCII letters, digits and underscores, and no digit first",
                  SK_SHOWN(text));
    if (sk_name_is_reserved(text) || (kind != SK_NAMES_EVENT && sk_text_is(text, "spike")))
        sk_refuse(compiler, SK_INVALID, "the name '%s' has a meaning already", name);
    if (sk_look_up(compiler, owner, text))
        sk_refuse(compiler, SK_INVALID, "the name '%.*s' is given twice", SK_SHOWN(text));

    size_t bytes = sk_text_of(owner).length + text.length + 2;
    char *whole = sk_keep(compiler, bytes, 1);
    snprintf(whole, bytes, "%s%s%s", owner ? owner : "", owner ? "." : "", name);
    sk_name *entry = sk_scratch(compiler, 1, sizeof *entry);
    *entry = (sk_name){sk_text_of(whole), kind, index};
    sk_tree_add(compiler, &compiler->names, entry, sk_text_compare);
    return whole;
}
