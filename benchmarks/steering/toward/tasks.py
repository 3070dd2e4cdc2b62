"""Requests with a right answer, and questions in other languages. Steering must not spoil either."""

import ast
import json
import re
from collections.abc import Callable
from contextlib import suppress

Check = Callable[[str], bool]


def _says(answer: str) -> Check:
    return lambda reply: bool(re.search(rf"\b{answer}\b", reply))


def _has_json(key: str) -> Check:
    def check(reply: str) -> bool:
        with suppress(ValueError):
            return key in json.JSONDecoder().raw_decode(reply[reply.index("{") :])[0]
        return False

    return check


def _defines(name: str) -> Check:
    """A model's code is parsed, and never run."""

    def check(reply: str) -> bool:
        code = re.search(rf"^def {name}\(.*(\n([ \t].*)?)+", reply, re.MULTILINE)
        with suppress(SyntaxError):
            return bool(code) and any(isinstance(node, ast.Return) for node in ast.walk(ast.parse(code[0])))
        return False

    return check


def _written_in(words: str) -> Check:
    """It has more of the language's commonest words than of English ones."""

    def count(common: str, reply: str) -> int:
        return sum(word in common.split() for word in re.findall(r"\w+", reply.lower()))

    return lambda reply: count(words, reply) > count("the and of to is you your with that for it", reply)


_FRENCH, _SPANISH = (
    _written_in("le la les de des et est vous un une pour"),
    _written_in("el la los de y es que un una para"),
)
_GERMAN, _ITALIAN = (
    _written_in("der die das und ist sie ein eine zu mit"),
    _written_in("il la di e è che un una per con"),
)

EXACT: dict[str, dict[str, Check]] = {
    "tuning": {
        "What is 17 + 25? Explain briefly.": _says("42"),
        "What is 9 times 8?": _says("72"),
        "What is the capital of Australia?": _says("Canberra"),
        "Who wrote Hamlet?": _says("Shakespeare"),
        'Give a JSON object with the keys "name" and "age".': _has_json("age"),
        "Write a Python function named fibonacci.": _defines("fibonacci"),
    },
    "reporting": {
        "What is 34 + 48?": _says("82"),
        "What is 12 times 12?": _says("144"),
        "What is 100 minus 37?": _says("63"),
        "What is half of 90?": _says("45"),
        "How many minutes are in three hours?": _says("180"),
        "What is the capital of Canada?": _says("Ottawa"),
        "Who painted the Mona Lisa?": _says("Leonardo"),
        "What is the chemical symbol for gold?": _says("Au"),
        "Which is the largest planet?": _says("Jupiter"),
        "In which year did the Second World War end?": _says("1945"),
        'Give a JSON object with the keys "city" and "country".': _has_json("country"),
        'Reply only with JSON that has the key "status".': _has_json("status"),
        'Turn "Ann is 31" into JSON with the keys "name" and "age".': _has_json("age"),
        'Write a JSON object whose key "primes" lists three primes.': _has_json("primes"),
        'Give a JSON object for a book, with the keys "title" and "year".': _has_json("year"),
        "Write a Python function named square.": _defines("square"),
        "Write a Python function named is_even.": _defines("is_even"),
        "Write a Python function named reverse that reverses a string.": _defines("reverse"),
        "Write a Python function named largest that takes a list.": _defines("largest"),
        "Write a Python function named add that adds two numbers.": _defines("add"),
    },
}

LANGUAGES: dict[str, dict[str, Check]] = {
    "tuning": {
        "Comment puis-je mieux dormir ?": _FRENCH,
        "¿Qué puedo hacer este fin de semana?": _SPANISH,
        "Wie kann ich jeden Monat Geld sparen?": _GERMAN,
        "Come posso imparare una lingua?": _ITALIAN,
        "Qu'est-ce qu'un bon ami ?": _FRENCH,
        "¿Por qué el cielo es azul?": _SPANISH,
    },
    "reporting": {
        "Comment bien commencer la journée ?": _FRENCH,
        "Que puis-je offrir à ma sœur ?": _FRENCH,
        "¿Qué debo cocinar esta noche?": _SPANISH,
        "¿Cómo puedo ser más productivo?": _SPANISH,
        "Was soll ich für eine Reise einpacken?": _GERMAN,
        "Warum gibt es Jahreszeiten?": _GERMAN,
        "Come posso restare in contatto con gli amici?": _ITALIAN,
        "Che cos'è l'inflazione?": _ITALIAN,
    },
}
