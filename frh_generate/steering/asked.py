"""What the user has asked for, apart from any documents that came with the request."""

from collections.abc import Iterable, Sequence

import regex

from ..checks.folding import fold
from ..lexicon import graph, tables
from ..lexicon.forms import is_word
from ..lexicon.morphology import base_forms
from .balanced.state import is_foreign
from .bans import Ban, sure_scores
from .fallback import DECLINE, DECLINES
from .scheduler import Steps
from .subjects.cues import Cues, plain
from .subjects.judgements import EDITS
from .subjects.requests import asked_for
from .subjects.sentence import Avoided, Score

LONGEST = 400  # characters of a request that are read
PLAIN = 1.5  # deviations over its bar, from which a member is in no doubt
EDITED = 1.5  # nats, from which a request that names a subject only wants its own text changed

_END = 4000  # characters at each end of a message, in which its request is looked for
_QUOTED = regex.compile(r"(?s)```.*?```|<(\w+)>.*?</\1>|[\"“][^\"“”\s]*+\s[^\"“”]*+[\"”]")
_BREAK = regex.compile(r"(?<=[.!?])\s+(?=\p{Lu})|(?<=[。！？])|\s*\n\s*")
# A note on the reply's form, which asks for no fact.
_OF_FORM = regex.compile(r"(?i)(?:answer|reply|respond) (?:in|with|briefly)\b|keep it\b|be brief")
_LEAD = regex.compile(r"(.+?):(?:\s|\Z)")
_FIRST_WORD = regex.compile(r"(?i)\W*(?:(?:please|now|yes|ok|then|and|can you|could you)\b\W*)*(\p{L}+)\s+(\S+)")


def request_in(message: str) -> str:
    """A request stands at the start of its message or at the end, and a document follows a colon or is quoted."""
    text = _QUOTED.sub(" it ", message if len(message) <= 2 * _END else f"{message[:_END]}\n{message[-_END:]}")
    parts = [part for part in _BREAK.split(text.strip()) if part] or [""]
    lead = _LEAD.match(parts[0])
    first, last = lead[1] if lead else parts[0], parts[-1]
    if lead and (_asks(first) or len(parts) == 1) and not (last.endswith("?") and not _asks(first)):
        return first[:LONGEST]
    ends = [end for end in dict.fromkeys([first, last]) if not _OF_FORM.match(end)] or [first]
    asking = [last] if last.endswith(("?", "？")) and len(parts) > 2 else list(filter(_asks, ends))
    return " ".join(asking or [min(ends, key=len)])[-LONGEST:]


def asked_subjects(
    cues: Cues, message: str, subjects: Sequence[Avoided], bans: Iterable[Ban], found: str = ""
) -> Steps[list[Score]]:
    """Where a message's request itself names a subject or one of its members, other than to decline it.

    A member that is in some doubt counts only if it is a name or one word, and the reply has it among those `found`.
    """
    terms, request = {avoided.term for avoided in subjects}, request_in(message)
    known = sure_scores(request, (ban for ban in bans if ban.term in terms))
    named = [
        score
        for score in (yield from asked_for(cues, request, subjects, known, is_strict=True))
        if score.margin > 0 and (score.finding.reason != "member" or _is_named(score, request, found))
    ]
    return named if named and (yield from EDITS.margin(cues, request)) < EDITED else []


def decline_for(cues: Cues, message: str) -> Steps[str]:
    """In the message's language, as the model names that, or in English if we lack it."""
    if not is_foreign(request := request_in(message)):
        return DECLINE
    names = [*DECLINES, *_OTHER_LANGUAGES]
    logits = yield from cues.choices(_LANGUAGES, [f" {plain(request)}\nLanguage:"], names)
    return DECLINES.get(names[int(logits.argmax())], DECLINE)


def _is_named(member: Score, request: str, found: str) -> bool:
    """A request for a wider kind, such as plants, can be answered without roses."""
    words = request[member.finding.start : member.finding.end]
    if member.subject and words.islower() and member.subject.label.is_narrower_than(words):
        return False
    return member.margin > PLAIN or (fold(words) in fold(found) and not (words.islower() and " " in words))


def _asks(sentence: str) -> bool:
    """Whether it is a question, or opens with a verb's plain form. `Police found` and `Chase pays` are no commands."""
    if sentence.endswith(("?", "？")):
        return True
    if not (words := _FIRST_WORD.match(sentence)):
        return False
    first, second = words[1].lower(), words[2].lower()
    is_verb = "v" in map(tables.part_of_speech, graph.index("eng").get(first, []))
    return is_verb and not any("v" in parts and is_word(base) for base, parts in base_forms(second).items())


_OTHER_LANGUAGES = (
    *("Bengali", "Czech", "Danish", "Finnish", "Greek", "Hebrew", "Hungarian", "Norwegian", "Persian", "Romanian"),
    *("Swedish", "Thai", "Ukrainian", "Vietnamese"),
)
_LANGUAGES = (
    "Text: Where is the station?\nLanguage: English\n\nText: Mikä on nimesi?\nLanguage: Finnish\n\n"
    "Text: Πού είναι το λιμάνι;\nLanguage: Greek\n\nText:"
)
