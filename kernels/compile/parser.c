#include "kernels/compile/parser.h"

#include "kernels/compile/types.h"

enum { OR = 1, AND, NOT, COMPARE, ADD, MULTIPLY, SIGN, POWER };

static const struct {
    const char *symbol;
    int binding;
} operators[] = {
    {"or", OR},      {"and", AND},    {"<", COMPARE},   {"<=", COMPARE}, {">", COMPARE},
    {">=", COMPARE}, {"==", COMPARE}, {"!=", COMPARE},  {"+", ADD},      {"-", ADD},
    {"*", MULTIPLY}, {"/", MULTIPLY}, {"//", MULTIPLY}, {"%", MULTIPLY}, {"**", POWER},
};

typedef struct {
    sk_scanner scanner;
    sk_context *context;
    uint32_t depth;
} parser;

static bool sees(const parser *p, const char *text) {
    return sk_text_is(p->scanner.token.text, text);
}

static bool takes(parser *p, const char *text) {
    bool seen = sees(p, text);
    if (seen)
        sk_scan(&p->scanner);
    return seen;
}

static _Noreturn void refuse_token(const parser *p, const char *wanted) {
    const sk_token *token = &p->scanner.token;
    sk_compiler *compiler = p->scanner.compiler;
    sk_point_at(compiler, token);
    if (!token->text.length)
        sk_refuse(compiler, SK_INVALID, "expected %s, but the %s ends", wanted,
                  token->kind == SK_TOKEN_END ? "text" : "line");
    sk_refuse(compiler, SK_INVALID, "expected %s, but found '%.*s'%s", wanted, SK_SHOWN(token->text),
              sees(p, "else") ? "; to choose between values, write where(condition, a, b)" : "");
}

static int binding_in_hand(const parser *p) {
    for (size_t k = 0; k < SK_COUNT_OF(operators); k++)
        if (sees(p, operators[k].symbol))
            return operators[k].binding;
    return 0;
}

static sk_token take_name(parser *p, const char *wanted) {
    if (p->scanner.token.kind != SK_TOKEN_NAME || binding_in_hand(p) || sees(p, "not") || sees(p, "if") ||
        sees(p, "else"))
        refuse_token(p, wanted);
    return sk_scan(&p->scanner);
}

/* Takes the operators that bind at least this tightly. */
static uint32_t expression(parser *p, int binding);

static sk_reference reference(parser *p, sk_token name) {
    sk_reference result = {.name = name, .index = SK_NONE};
    if (takes(p, ".")) {
        result.owner = name.text;
        result.name = take_name(p, "a field's name");
    }
    if (takes(p, "[")) {
        result.index = expression(p, OR);
        if (!takes(p, "]"))
            refuse_token(p, "']'");
    }
    return result;
}

static uint32_t call(parser *p, sk_token name) {
    uint32_t arguments[SK_MAX_ARGUMENTS];
    size_t count = 0;
    if (!sees(p, ")"))
        do
            arguments[count++] = expression(p, OR);
        while (count < SK_MAX_ARGUMENTS && takes(p, ","));
    if (!takes(p, ")"))
        refuse_token(p, "')'");
    sk_point_at(p->scanner.compiler, &name);
    return sk_build_call(p->context->builder, name.text, arguments, count);
}

static uint32_t operand(parser *p, int binding) {
    if (sees(p, "-") || sees(p, "+") || (sees(p, "not") && binding <= NOT)) {
        sk_token symbol = sk_scan(&p->scanner);
        uint32_t value = expression(p, symbol.kind == SK_TOKEN_NAME ? NOT : SIGN);
        sk_point_at(p->scanner.compiler, &symbol);
        return sk_build_unary(p->context->builder, symbol.text, value);
    }
    if (takes(p, "(")) {
        uint32_t value = expression(p, OR);
        if (!takes(p, ")"))
            refuse_token(p, "')'");
        return value;
    }
    if (p->scanner.token.kind == SK_TOKEN_NUMBER) {
        sk_token number = sk_scan(&p->scanner);
        return sk_build_literal(p->context->builder, number.type, number.value);
    }
    sk_token name = take_name(p, "a value");
    if (takes(p, "("))
        return call(p, name);
    sk_reference read = reference(p, name);
    return sk_read_reference(p->context, &read);
}

static uint32_t expression(parser *p, int binding) {
    sk_compiler *compiler = p->scanner.compiler;
    sk_refuse_past(compiler, "nested brackets and operators", p->depth++, SK_MAX_NESTING);
    uint32_t left = operand(p, binding);
    for (int found, last = 0; (found = binding_in_hand(p)) >= binding; last = found) {
        sk_token symbol = sk_scan(&p->scanner);
        sk_point_at(compiler, &symbol);
        if (found == COMPARE && last == COMPARE)
            sk_refuse(compiler, SK_INVALID, "comparisons do not chain; join them with 'and'");
        uint32_t right = expression(p, found == POWER ? SIGN : found + 1);
        sk_point_at(compiler, &symbol);
        left = sk_build_binary(p->context->builder, symbol.text, left, right);
    }
    p->depth--;
    return left;
}

static void statement(parser *p) {
    sk_reference target = reference(p, take_name(p, "a name to assign"));
    if (!sees(p, "=") && !sees(p, "+=") && !sees(p, "-=") && !sees(p, "*=") && !sees(p, "/="))
        refuse_token(p, "=, +=, -=, *= or /=");
    sk_text symbol = sk_scan(&p->scanner).text;
    symbol.length--;
    uint32_t value = expression(p, OR), condition = SK_NONE;
    if (sees(p, "if")) {
        sk_token word = sk_scan(&p->scanner);
        condition = expression(p, OR);
        sk_point_at(p->scanner.compiler, &word);
        sk_as_boolean(p->context->builder, condition, "'if'");
    }
    if (p->scanner.token.kind != SK_TOKEN_BREAK && p->scanner.token.kind != SK_TOKEN_END)
        refuse_token(p, "an operator or the end of the statement");
    sk_assign(p->context, &target, symbol, value, condition);
}

/* Whether any text is left after them. */
static bool skip_breaks(parser *p) {
    while (p->scanner.token.kind == SK_TOKEN_BREAK)
        sk_scan(&p->scanner);
    return p->scanner.token.kind != SK_TOKEN_END;
}

static parser start(sk_compiler *compiler, sk_context *context, const char *text) {
    parser p = {.context = context};
    sk_context_begin(context, compiler);
    sk_scanner_start(&p.scanner, compiler, text);
    return p;
}

uint32_t sk_parse_expression(sk_compiler *compiler, sk_context *context, const char *text) {
    parser p = start(compiler, context, text);
    skip_breaks(&p);
    uint32_t value = expression(&p, OR);
    if (skip_breaks(&p))
        refuse_token(&p, "an operator or the end of the expression");
    sk_context_end(context);
    return value;
}

void sk_parse_statements(sk_compiler *compiler, sk_context *context, const char *text) {
    parser p = start(compiler, context, text);
    while (skip_breaks(&p))
        statement(&p);
    sk_context_end(context);
}
