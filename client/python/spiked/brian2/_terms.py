"""Expressions in the language of descriptions, with their types. Brian2 converts between types freely."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

Kind = Literal["boolean", "integer", "real"]

_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(9)
_LEVELS = {"+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT, "//": _PRODUCT, "%": _PRODUCT}


@dataclass(frozen=True)
class Term:
    text: str
    kind: Kind
    level: int = _ATOM  # how tightly it binds, so that a long sum needs no nest of brackets

    def at(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"

    def __str__(self) -> str:
        return self.at(_ATOM)


def kind_of(dtype: Any) -> Kind:
    letter = np.dtype(dtype).kind
    return "boolean" if letter == "b" else "real" if letter == "f" else "integer"


def literal(value: Any) -> Term:
    number = np.asarray(value).item()
    if isinstance(number, bool):
        return Term(str(number), "boolean")
    if isinstance(number, int) and abs(number) < 2**63:
        return Term(str(number), "integer", _ATOM if number >= 0 else _SIGN)
    if math.isnan(number):
        return Term("inf - inf", "real", _SUM)
    text = repr(float(number))
    return Term(text, "real", _SIGN if text.startswith("-") else _ATOM)


def call(function: str, kind: Kind, *arguments: Term) -> Term:
    return Term(f"{function}({', '.join(argument.text for argument in arguments)})", kind)


def number_kind(*terms: Term) -> Kind:
    return "real" if any(term.kind == "real" for term in terms) else "integer"


def converted(term: Term, kind: Kind) -> Term:
    """Fit to be assigned to a field of this kind."""
    if kind == "boolean" and term.kind != "boolean":
        return compare(term, "!=", literal(0))
    return call("int", kind, term) if kind == "integer" and term.kind == "real" else term


def arithmetic(left: Term, symbol: str, right: Term) -> Term:
    if symbol != "**":
        level, kind = _LEVELS[symbol], "real" if symbol == "/" else number_kind(left, right)
        return Term(f"{left.at(level)} {symbol} {right.at(level + 1)}", kind, level)
    # NumPy computes these powers of an array exactly.
    if right.text == "0.5":
        return call("sqrt", "real", left)
    if right.text in ("-1", "-1.0"):
        return arithmetic(literal(1), "/", left)
    return Term(f"{left} ** {'2' if right.text == '2.0' else right}", "real", _POWER)


def negative(term: Term) -> Term:
    return Term(f"-{term.at(_POWER)}", number_kind(term), _SIGN)


def compare(left: Term, symbol: str, right: Term) -> Term:
    return Term(f"{left.at(_SUM)} {symbol} {right.at(_SUM)}", "boolean", _COMPARISON)


def logic(word: str, *terms: Term) -> Term:
    if len(terms) == 1:
        return converted(terms[0], "boolean")
    level = _AND if word == "and" else _OR
    return Term(f" {word} ".join(converted(term, "boolean").at(level) for term in terms), "boolean", level)


def negation(term: Term) -> Term:
    return Term(f"not {converted(term, 'boolean').at(_NOT)}", "boolean", _NOT)


def where(condition: Term, yes: Term, no: Term) -> Term:
    kind = yes.kind if yes.kind == no.kind else number_kind(yes, no)
    return call("where", kind, converted(condition, "boolean"), yes, no)


def shifted(term: Term, by: int) -> Term:
    return arithmetic(term, "+" if by > 0 else "-", literal(abs(by))) if by else term
