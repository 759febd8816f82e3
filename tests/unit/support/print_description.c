/* Prints a random description's trees, mostly with no more brackets than they need. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/unit/support/random_description.h"

#define FORM_ROW(name, text, binding) {text, binding},
static const struct {
    const char *text;
    int binding;
} forms[] = {FORMS(FORM_ROW)};

typedef struct {
    tree *made;
    FILE *out;
    char *text;
    size_t bytes;
    int population, projection;
    uint32_t stream;
} printer;

const char *text_of(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    const char *kept = memcpy(NEW(char, length + 1), text, length);
    free(text);
    return kept;
}

static void print(printer *p, node *n, int binding);

static void print_field(printer *p, const node *n) {
    const tree_field *field = &p->made->fields[n->which];
    bool is_own = field->population == p->population && field->projection == p->projection;
    if (n->via == SK_VIA_SOURCE || n->via == SK_VIA_TARGET)
        fprintf(p->out, "%s_%s", field->given.name, n->via == SK_VIA_SOURCE ? "pre" : "post");
    else
        fputs(is_own ? field->given.name : field->name, p->out);
    if (n->x[0]) {
        fputs("[", p->out);
        print(p, n->x[0], 0);
        fputs("]", p->out);
    }
}

static void print_call(printer *p, node *n) {
    fprintf(p->out, "%s(", forms[n->form].text);
    for (int k = 0; k < 4 && n->x[k]; k++) {
        fputs(!k ? "" : one_in(20) ? ", # a comment\n" : ", ", p->out);
        print(p, n->x[k], 0);
    }
    fputs(")", p->out);
    if (n->form >= FORM_UNIFORM)
        n->stream = p->stream++;
}

static void print(printer *p, node *n, int binding) {
    int own = forms[n->form].binding;
    bool brackets = own && own < 9 && (own < binding || one_in(10));
    fputs(brackets ? "(" : "", p->out);
    if (n->form == FORM_LITERAL && n->type == SK_REAL) {
        fprintf(p->out, "%#.17g", n->literal.real);
    } else if (n->form == FORM_LITERAL && n->type == SK_INTEGER) {
        fprintf(p->out, "%" PRId64, n->literal.integer);
    } else if (n->form == FORM_LITERAL) {
        fputs(n->literal.integer ? "true" : "False", p->out);
    } else if (n->form == FORM_FIELD) {
        print_field(p, n);
    } else if (n->form == FORM_TEMPORARY) {
        fprintf(p->out, "_t%d", n->which);
    } else if (n->form == FORM_EVENT) {
        fputs(n->which ? "burst" : "spike", p->out);
    } else if (!own) {
        print_call(p, n);
    } else if (n->x[1]) {
        print(p, n->x[0], own + (own == 4 || own == 8));
        fprintf(p->out, " %s ", forms[n->form].text);
        print(p, n->x[1], own == 8 ? 7 : own + 1);
    } else {
        fputs(forms[n->form].text, p->out);
        if (n->form >= FORM_DRIVE)
            p->made->inputs[p->population] |= 1U << (n->form - FORM_DRIVE);
        if (n->x[0])
            print(p, n->x[0], own);
    }
    fputs(brackets ? ")" : "", p->out);
}

static void begin(printer *p, int population, int projection) {
    p->out = open_memstream(&p->text, &p->bytes);
    p->population = population;
    p->projection = projection;
}

static const char *finish(printer *p) {
    fclose(p->out);
    const char *text = text_of("%s", p->text);
    free(p->text);
    return text;
}

static const char *print_expression(printer *p, node *n, int population, int projection) {
    begin(p, population, projection);
    print(p, n, 0);
    return finish(p);
}

static const char *print_stage(printer *p, tree_stage *stage) {
    begin(p, stage->population, stage->projection);
    for (statement *each = stage->statements; each < stage->statements + stage->count; each++) {
        print(p, each->target, 0);
        fprintf(p->out, " %s= ", each->symbol == FORM_EQUAL ? "" : forms[each->symbol].text);
        print(p, each->value, 0);
        if (each->condition) {
            fputs(" if ", p->out);
            print(p, each->condition, 0);
        }
        fputs(one_in(4) ? "; " : one_in(8) ? "\r\n" : "\n", p->out);
    }
    return finish(p);
}

static void gather_fields(const tree *made, int population, int projection,
                          const sk_field_description **fields, size_t *count) {
    sk_field_description *own = NEW(sk_field_description, made->field_count);
    *fields = own;
    for (const tree_field *each = made->fields; each < made->fields + made->field_count; each++)
        if (each->population == population && each->projection == projection)
            own[(*count)++] = each->given;
}

void print_description(tree *made) {
    sk_description *description = &made->description;
    printer p = {made, .stream = 65536};
    for (tree_field *each = made->fields; each < made->fields + made->field_count; each++)
        if (each->first)
            each->given.expression = print_expression(&p, each->first, each->population, each->projection);
    gather_fields(made, NOBODY, NOBODY, &description->fields, &description->field_count);
    for (int k = 0; k < (int)description->population_count; k++)
        gather_fields(made, k, NOBODY, &made->populations[k].fields, &made->populations[k].field_count);
    for (int k = 0; k < (int)description->projection_count; k++) {
        gather_fields(made, NOBODY, k, &made->projections[k].fields, &made->projections[k].field_count);
        if (made->probabilities[k])
            made->projections[k].expression = print_expression(&p, made->probabilities[k], NOBODY, k);
    }
    for (size_t k = 0; k < description->stage_count; k++) {
        const sk_stage_description *given = &made->given_stages[k];
        made->given_stages[k].code = print_stage(&p, &made->stages[k]);
        if (getenv("SPIKED_TEST_CASE"))
            printf("stage %zu of %s, over %d, delay %s:\n%s\n", k, given->owner, given->over,
                   given->delay ? given->delay : "0", given->code);
    }
}
