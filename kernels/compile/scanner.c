#include "kernels/compile/scanner.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

static const char *const symbols[] = {"**", "//", "<=", ">=", "==", "!=", "+=", "-=", "*=", "/=", "+", "-",
                                      "*",  "/",  "%",  "<",  ">",  "=",  "(",  ")",  "[",  "]",  ",", "."};

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

size_t sk_name_length(const char *text) {
    size_t length = 0;
    for (char c; (c = text[length]); length++)
        if (!(c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (length && is_digit(c))))
            break;
    return length;
}

void sk_point_at(sk_compiler *compiler, const sk_token *token) {
    compiler->line = token->line;
    compiler->column = token->column;
}

static void pass_line_end(sk_scanner *scanner) {
    scanner->line++;
    scanner->line_start = ++scanner->next;
}

static void skip_blanks(sk_scanner *scanner) {
    for (;;) {
        scanner->next += strspn(scanner->next, " \t\r");
        if (*scanner->next == '#')
            scanner->next += strcspn(scanner->next, "\n");
        if (*scanner->next != '\n' || !scanner->open_brackets)
            return;
        pass_line_end(scanner);
    }
}

static void read_number(sk_compiler *compiler, sk_token *token) {
    const char *text = token->text.text;
    char after = text[strspn(text, DIGITS)], *end;
    errno = 0;
    token->type = after == '.' || after == 'e' || after == 'E' ? SK_REAL : SK_INTEGER;
    if (token->type == SK_REAL)
        token->value.real = strtod(text, &end);
    else
        token->value.integer = strtoll(text, &end, 10);
    token->text.length = end - text;
    if (sk_name_length(end) || *end == '.')
        sk_refuse(compiler, SK_INVALID, "the number %.*s is followed by '%c' with no operator between",
                  SK_SHOWN(token->text), *end);
    if (token->type == SK_REAL ? isinf(token->value.real) : errno == ERANGE)
        sk_refuse(compiler, SK_INVALID, "the number %.*s is too large", SK_SHOWN(token->text));
}

static _Noreturn void refuse_character(sk_compiler *compiler, char c) {
    const char *hint = c == '^'   ? "; a power is written **"
                       : c == '&' ? "; write 'and'"
                       : c == '|' ? "; write 'or'"
                       : c == '!' ? "; write 'not'"
                       : c == '?' ? "; write where(condition, a, b)"
                                  : "";
    if (c < ' ' || c > '~')
        sk_refuse(compiler, SK_INVALID, "the byte 0x%02x is allowed only in a comment", (unsigned char)c);
    sk_refuse(compiler, SK_INVALID, "'%c' has no meaning here%s", c, hint);
}

static void read_symbol(sk_scanner *scanner, sk_token *token) {
    char c = *scanner->next;
    for (size_t k = 0; k < SK_COUNT_OF(symbols) && !token->text.length; k++)
        if (!strncmp(scanner->next, symbols[k], strlen(symbols[k])))
            token->text.length = strlen(symbols[k]);
    if (!token->text.length)
        refuse_character(scanner->compiler, c);
    if (c == '(' || c == '[')
        scanner->open_brackets++;
    else if ((c == ')' || c == ']') && scanner->open_brackets)
        scanner->open_brackets--;
}

sk_token sk_scan(sk_scanner *scanner) {
    sk_token taken = scanner->token, *token = &scanner->token;
    skip_blanks(scanner);
    const char *text = scanner->next;
    *token = (sk_token){.text = {text, sk_name_length(text)},
                        .line = scanner->line,
                        .column = (uint32_t)(text - scanner->line_start) + 1};
    sk_point_at(scanner->compiler, token);
    if (token->text.length) {
        token->kind = SK_TOKEN_NAME;
    } else if (is_digit(*text) || (*text == '.' && is_digit(text[1]))) {
        token->kind = SK_TOKEN_NUMBER;
        read_number(scanner->compiler, token);
    } else if (*text == '\n') {
        token->kind = SK_TOKEN_BREAK;
        pass_line_end(scanner);
    } else if (*text == ';') {
        token->kind = SK_TOKEN_BREAK;
        token->text.length = 1;
    } else if (*text) {
        token->kind = SK_TOKEN_SYMBOL;
        read_symbol(scanner, token);
    }
    scanner->next += token->text.length;
    return taken;
}

void sk_scanner_start(sk_scanner *scanner, sk_compiler *compiler, const char *text) {
    sk_text whole = sk_text_of(text);
    sk_refuse_past(compiler, "bytes of text", whole.length, SK_MAX_CODE);
    sk_refuse_past(compiler, "bytes of text in all", compiler->code_bytes += whole.length, SK_MAX_ALL_CODE);
    *scanner = (sk_scanner){.compiler = compiler, .next = whole.text, .line_start = whole.text, .line = 1};
    sk_scan(scanner);
}
