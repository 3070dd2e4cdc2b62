"""Concept expressions, such as `woman.n.01 - man.n.01` or `0.5 * (ice cream - hot dog)`.

sum  = term {("+" | "-") term}
term = ("+" | "-") term | number "*" term | "(" sum ")" | name
"""

import math
import re

from ..errors import ConceptError

Terms = list[tuple[float, str]]

_SIGNS = {"+": 1.0, "-": -1.0, "\N{MINUS SIGN}": -1.0, "\N{EN DASH}": -1.0}
_SIGN = f"[{re.escape(''.join(_SIGNS))}]"
# A sign is a token where a token starts. Inside a name it ends the name only after a space, so `x-ray` and `c++`
# stay whole.
_TOKEN = re.compile(rf"{_SIGN}|[*()]|[^\s*()]+(?:\s+(?!{_SIGN})[^\s*()]+)*")
_MAX_DEPTH = 100
_MAX_WEIGHT = 1_000_000


def parse(expression: str) -> Terms:
    """The names in an expression, in order, each with its signed weight. Repeated names aren't merged."""
    parser = _Parser(expression)
    if not parser.tokens:
        raise ConceptError("The concept expression is empty.")
    terms = parser.sum(depth=0)
    if parser.tokens:
        raise parser.unexpected()
    if not all(math.isfinite(weight) for weight, _ in terms):
        raise parser.error("a weight is not finite")
    return terms


def check_avoided(expression: str) -> str:
    """Refuse to avoid `-dog`, which would bring dogs in."""
    if all(weight < 0 for weight, _ in parse(expression)):
        raise ConceptError(f"{expression!r} is avoided already, and avoiding it would promote it. Drop the minus sign.")
    return expression


def check_weight(weight: float) -> None:
    if not abs(weight) <= _MAX_WEIGHT:
        raise ConceptError(f"A concept's weight must be finite, and at most {_MAX_WEIGHT:,}, got {weight}.")


class _Parser:
    def __init__(self, expression: str) -> None:
        self.expression = expression
        # Reversed, so that the next token is the last.
        self.tokens = list(_TOKEN.finditer(expression))[::-1]

    def peek(self) -> str:
        return self.tokens[-1][0] if self.tokens else ""

    def sum(self, depth: int) -> Terms:
        terms = self.term(depth)
        while self.peek() in _SIGNS:
            sign = self.tokens[-1]
            if self.expression[sign.end() : sign.end() + 1].strip():
                raise self.error(f"{sign[0]!r} between two terms needs a space on each side")
            terms += self.term(depth)
        return terms

    def term(self, depth: int) -> Terms:
        if depth > _MAX_DEPTH:
            raise self.error("it is nested too deeply")
        if not self.tokens:
            raise self.error(f"a name must follow {self.expression.rstrip()[-1]!r}")
        token = self.tokens.pop()[0]
        if token in _SIGNS:
            return _scaled(_SIGNS[token], self.term(depth + 1))
        if token in ("*", ")"):
            raise self.error(f"a name or a weight is missing before {token!r}")
        if token == "(":
            terms = self.sum(depth + 1)
            if self.peek() != ")":
                raise self.unexpected() if self.tokens else self.error("a '(' is never closed")
            self.tokens.pop()
            return terms
        if self.peek() == "*":
            self.tokens.pop()
            return _scaled(self.weight(token), self.term(depth + 1))
        return [(1.0, " ".join(token.split()))]

    def weight(self, token: str) -> float:
        try:
            return float(token)
        except ValueError:
            raise self.error(f"{token!r} is not a number; a weight comes first, as in '0.5 * music'") from None

    def unexpected(self) -> ConceptError:
        token = self.peek()
        return self.error("a ')' has no '('" if token == ")" else f"'+' or '-' is missing before {token!r}")

    def error(self, cause: str) -> ConceptError:
        return ConceptError(f"Can't read the concept expression {self.expression!r}: {cause}.")


def _scaled(factor: float, terms: Terms) -> Terms:
    return [(factor * weight, name) for weight, name in terms]
