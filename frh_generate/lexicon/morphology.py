"""English inflection, in both directions: spelling rules, and WordNet's lists of irregular forms."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache

from ..errors import ConceptError
from . import tables
from .languages import words_of
from .words import as_text

# (inflected ending, base ending), as in WordNet's Morphy.
_ENDINGS = {
    "n": [("s", ""), ("ses", "s"), ("xes", "x"), ("zes", "z"), ("ches", "ch"), ("shes", "sh"), ("men", "man")]
    + [("ves", "f"), ("ies", "y")],
    "v": [("s", ""), ("ies", "y"), ("es", ""), ("ed", "e"), ("ed", ""), ("ing", "e"), ("ing", "")],
    "a": [("er", ""), ("est", ""), ("er", "e"), ("est", "e")],
    "r": [],
}


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# WordNet's lists are made for finding a base form. They don't say whether the regular form exists too, and they
# leave out forms that equal the base.
_PLURALS = {"person": ["people", "persons"], "lens": ["lenses"], "quiz": ["quizzes"]}
_NO_PLURAL = _set(
    "aircraft bison cattle data deer dice media men moose offspring people police salmon sheep spacecraft swine teeth "
    "trout"
)
_ONLY_IRREGULAR_PLURAL = ("child", "foot", "goose", "louse", "mouse", "ox", "tooth")
_NOT_MEN = _set("brahman caiman cayman doberman german human norman ottoman roman shaman talisman walkman")
_HARD_CH = _set("czech epoch eunuch loch matriarch monarch oligarch patriarch stomach tech")
_NO_REGULAR_PAST = _set("broadcast burst cast cost forecast hurt read spread thrust")
_ALSO_REGULAR_PAST = _set(
    "address bless burn bus bypass chide clothe crow curse dare dive dream dwell gild gird gnaw hang heave hew kneel "
    "lean leap learn lie light melt misspell mow overflow pen plead prove saw sew shave shear shine show ski smell "
    "sneak sow speed spell spill spoil stave strew swell thrive transfix weave work"
)
_CONSONANT_Y = re.compile("(?:(?<=[^aeou])|(?<=qu))y$")
_MAY_DOUBLE = re.compile("[^aeiou][aeiou][bdgklmnprstxz]$")
_DOUBLED = re.compile(r"(?<=([bdgklmnprstxz]))\1(?:ed|ing)$")
_PREPOSITION = re.compile(r"[ -](?:of|in|at|on|de)[ -]")


def base_forms(key: str) -> dict[str, set[str]]:
    """The words that a folded word or phrase may be a form of, each with the parts of speech in which it would be."""
    irregular, regular = [], []
    for pos, endings in _ENDINGS.items():
        before, head, after = _split(key, pos)
        listed = _irregular_bases()[pos]
        irregular += [(base, pos) for base in listed.get(key, [])]
        irregular += [(before + base + after, pos) for base in listed.get(head, [])]
        if head not in listed:
            stems = [head.removesuffix(old) + new for old, new in endings if head.endswith(old)]
            regular += [(before + stem + after, pos) for stem in stems]
    bases: dict[str, set[str]] = {}
    for base, pos in irregular + regular:
        bases.setdefault(base, set()).add(pos)
    return bases


def possible_bases(key: str) -> dict[str, set[str]]:
    """`base_forms`, and those that it misses since WordNet's lists lack them: `vlog` of `vlogging`, and `person`."""
    bases = base_forms(key)
    for stem in (_DOUBLED.sub("", key), re.sub("ied$", "y", key)):
        if stem != key:
            bases.setdefault(stem, set()).add("v")
    return bases | {noun: {"n"} for noun, plurals in _PLURALS.items() if key in plurals}


def guessed_inflections(word: str, pos: str) -> list[str]:
    """The forms that a word in lower case would have as a noun or a verb, if WordNet listed it as one."""
    if pos == "n":
        return [*_plurals(word), f"{word}s", *([f"{word}es"] if word[-1] in "io" else [])]
    doubled = [f"{word}{word[-1]}{ending}" for ending in ("ed", "ing") if _MAY_DOUBLE.search(word)]
    return [*_verb_forms(word), *doubled] if pos == "v" else []


def reducing_to(base: str, pos: str) -> list[str]:
    """The reverse of `base_forms`. It includes forms that no one writes, such as `childs`."""
    before, head, after = _split(base, pos)
    irregular, listed = _irregular_forms()[pos], _irregular_bases()[pos]
    regular = (head.removesuffix(new) + old for old, new in _ENDINGS[pos] if head.endswith(new))
    heads = [*irregular.get(head, []), *(form for form in regular if form not in listed)]
    return [*irregular.get(base, []), *(before + form + after for form in heads)]


def inflections(word: str, pos: str = "n") -> list[str]:
    """The other English forms of a word or phrase: plurals, a WordNet verb's -s, past and -ing forms, or degrees."""
    if pos not in _INFLECTORS:
        raise ConceptError(f"Unknown part of speech {pos!r}. Use one of {', '.join(_INFLECTORS)}.")
    word = as_text(word)
    before, head, after = _split(word, pos)
    latin = all(unicodedata.name(letter, "").startswith("LATIN") for letter in word if letter.isalpha())
    if not (latin and head.isalpha() and len(head) > 1) or (pos == "v" and not _is_verb(word.lower())):
        return []
    if pos in "asr" and before:
        return []
    if pos == "n" and head.isupper():
        return [f"{before}{head}s{after}"]
    forms = [before + _cased_like(head, form) + after for form in _INFLECTORS[pos](head.lower())]
    return [form for form in dict.fromkeys(forms) if form != word]


def _split(phrase: str, pos: str) -> tuple[str, str, str]:
    """The word of a phrase that inflects, between the text before and after it: `give` up, `coat` of arms."""
    if pos == "v":
        end = len(phrase.partition(" ")[0])
    else:
        preposition = _PREPOSITION.search(phrase)
        end = preposition.start() if preposition else len(phrase)
    start = max(phrase.rfind(" ", 0, end), phrase.rfind("-", 0, end)) + 1
    return phrase[:start], phrase[start:end], phrase[end:]


def _plurals(noun: str) -> list[str]:
    if noun in _NO_PLURAL:
        return []
    if noun in _PLURALS:
        return _PLURALS[noun]
    if noun.endswith("man") and noun not in _NOT_MEN:
        return [noun[:-2] + "en"]
    listed = _irregular_forms()["n"].get(noun, [])
    if listed and (noun.endswith(_ONLY_IRREGULAR_PLURAL) or listed[0].endswith(("ves", "oes"))):
        return listed
    if noun.endswith("sis"):
        return [noun[:-2] + "es"]
    already_plural = re.search("[^aiosu]s$", noun)
    return listed if already_plural else [_with_s(noun), *listed]


def _verb_forms(verb: str) -> list[str]:
    if verb == "be":
        return ["is", "am", "are", "was", "were", "been", "being"]
    listed = _irregular_forms()["v"].get(verb, [])
    present = [form for form in listed if form.endswith("s")]
    gerund = [form for form in listed if form.endswith("ing")]
    past = [form for form in listed if form not in present + gerund]
    # A verb with a listed -ing form that doubles its last letter, and no listed past, is like `cut`.
    unchanged = verb in _NO_REGULAR_PAST or f"{verb}{verb[-1]}ing" in gerund
    # WordNet lists `travelled`; American spelling has `traveled`.
    if re.search("[aeiou][^aeiou]+[aeiou]*[aei]l$", verb) and f"{verb}led" in past:
        past, gerund = [f"{verb}ed", *past], [f"{verb}ing", *gerund]
    elif verb in _ALSO_REGULAR_PAST or not (past or unchanged):
        past = [_with_e(verb) + "d", *past]
    regular_present = verb + "es" if re.search("[^aeiou]o$", verb) else _with_s(verb)
    regular_gerund = re.sub("(?<=[^eoy])e$", "", re.sub("ie$", "y", verb)) + "ing"
    return (present or [regular_present]) + past + (gerund or [regular_gerund])


def _degrees(adjective: str) -> list[str]:
    is_short = re.fullmatch("[^aeiouy]*[aeiouy]+[^aeiouy]*(?:e|er|ow)?", adjective)
    regular = [_with_e(adjective) + "r", _with_e(adjective) + "st"] if is_short else []
    return _irregular_forms()["a"].get(adjective, regular)


def _adverb_degrees(adverb: str) -> list[str]:
    return _irregular_forms()["r"].get(adverb, [])


_INFLECTORS: dict[str, Callable[[str], list[str]]] = {
    "n": _plurals,
    "v": _verb_forms,
    "a": _degrees,
    "s": _degrees,
    "r": _adverb_degrees,
}


def _with_s(word: str) -> str:
    if re.search("(s|x|z|ch|sh)$", word) and word not in _HARD_CH:
        return word + "es"
    return _CONSONANT_Y.sub("ie", word) + "s"


def _with_e(word: str) -> str:
    """The stem of -ed, -er and -est, up to their `e`."""
    return word if word.endswith("e") else _CONSONANT_Y.sub("i", word) + "e"


def _cased_like(word: str, form: str) -> str:
    """A lower-case form, with the capitals that `word` has in the letters that the two share."""
    cased = "".join(old if old.lower() == new else new for old, new in zip(word, form, strict=False))
    return cased + form[len(cased) :]


def _is_verb(key: str) -> bool:
    return any(tables.part_of_speech(row) == "v" for row in words_of("eng").find(key))


@cache
def _irregular_bases() -> dict[str, dict[str, list[str]]]:
    """For each part of speech, the base words of each irregular form."""
    bases: dict[str, dict[str, list[str]]] = {pos: {} for pos in _ENDINGS}
    for row in tables.read("eng/irregular"):
        pos, form, *words = row.split("\t")
        bases[pos].setdefault(form, []).extend(words)
    return bases


@cache
def _irregular_forms() -> dict[str, dict[str, list[str]]]:
    """For each part of speech, the irregular forms of each base word."""
    forms: dict[str, dict[str, list[str]]] = {pos: {} for pos in _ENDINGS}
    for pos, bases in _irregular_bases().items():
        for form, words in bases.items():
            for word in words:
                # A form listed as its own base only stops the rules: `gas` is no plural of `ga`.
                if word != form:
                    forms[pos].setdefault(word, []).append(form)
    return forms
