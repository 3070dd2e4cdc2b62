"""Whether a banned word is a fact, which nothing else may replace, or a choice."""

import math
from collections.abc import Sequence
from functools import partial

import regex

from ..checks.base import Passage
from ..checks.layout import sentence_so_far
from ..checks.names import ALIAS, whole_name
from ..checks.sentences import sentences
from ..checks.words import Words
from ..concepts.term import is_subject
from ..lexicon import graph, tables, wordnet
from ..lexicon.descriptions import is_content_word
from ..lexicon.forms import is_common
from ..memo import remembered
from .asked import request_in
from .draft import Draft
from .scheduler import Steps
from .subjects.cues import Cues
from .subjects.judgements import REPORTS, STATES
from .text import Offence

SURE = math.log(0.3)  # an open choice seldom has such a probability, and a known answer seldom has less
SURE_OF_THING = math.log(0.7)  # the same for a common noun in a text that is no chat, where a phrase may lead up to it
# The nats toward a report under which a request plainly wants ideas, and over which it plainly wants facts.
IDEAS, REPORT = -1.5, 0.5
WORDS = 4  # more than these are a turn of phrase, unless they are a name
_CONTEXT = 200  # characters on each side of a word, in which the prompt's sentence is looked for
_OF_USER = regex.compile(r"\bI\b|(?i:\bm[ey]\b)")
_OF_WORDING = regex.compile(r"(?i)\b(?:(?:key)?word|phrase)s?\b")  # a prompt that bans a word gives no fact by that


def is_fact(cues: Cues, draft: Draft, offence: Offence) -> Steps[bool]:
    """A name, number or thing is one if the prompt gives it or the model is sure of it, unless ideas were asked for."""
    text, (_, finding, ban) = draft.text, offence
    found = text.string[finding.start : finding.end]
    if finding.reason == ALIAS or (draft.withheld and _place_in("\n\n".join(draft.withheld), found) is not None):
        return True
    is_name, is_member = _is_name(found, ban.term.words), is_subject(ban.term)
    if finding.reason not in ("word", "member", "pattern") or not (is_name or is_member or _may_be_thing(found)):
        return False
    first, last = text.position(whole_name(text.string, finding).start), text.position(finding.end - 1) + 1
    logprob, source = sum(record.logprob for record in draft.records[first:last]), given_in(draft, offence)
    if not (source or logprob > SURE or draft.withheld):
        return False

    report = yield from wants_report(cues, draft)
    if report is None:
        holds = logprob > (SURE if is_name or source else SURE_OF_THING)
    elif report > (IDEAS if source else REPORT):
        holds = True
    elif is_member and not draft.request.by_word:  # its sentence is written again, so nothing stands in its place
        holds = False
    else:
        holds = logprob > SURE and (bool(source) or (is_name and (yield from _is_sure_alone(cues, draft, first, last))))
    if not holds or is_name:
        return holds
    if not cues.has_room or (_OF_WORDING.search(source) if source else not is_member and _is_quality(found)):
        return False
    return is_member or (yield from STATES.margin(cues, sentence_so_far(text.string[: finding.end]), found)) > 0


def wants_report(cues: Cues, draft: Draft) -> Steps[float | None]:
    """The nats by which a chat asks for facts or for an edit, and not for ideas. It is read once for a reply."""
    if draft.report is None and cues.has_room and (message := draft.question()) is not None:
        margin = yield from REPORTS.margin(cues, request_in(message))
        draft.report = margin if math.isfinite(margin) else 0.0  # a model that can't tell leans neither way
    return draft.report


def given_in(draft: Draft, offence: Offence) -> str | None:
    """The sentence of the prompt that has the word, in any form."""
    prompt, (start, end, reason) = draft.prompt_text(), offence.finding
    found = draft.text.string[start:end]
    if reason == "pattern":  # whose match may be only the start of what the prompt has
        place: int | None = prompt.find(found)
    else:
        place = remembered(draft.request.prompt, (_place_in, found), partial(_place_in, prompt, found))
    if place is None or place < 0:
        return None
    first = max(place - _CONTEXT, prompt.rfind("\n", 0, place) + 1)
    near = prompt[first : place + _CONTEXT]
    return next(near[start:end] for start, end in sentences(near) if first + end > place)


def is_documented(draft: Draft, offence: Offence) -> bool:
    """Whether the prompt states it of something, as a menu does, and not as the user's own wish or taste."""
    source = given_in(draft, offence) if offence.finding.reason in ("word", "member") else None
    return bool(source and not _OF_USER.search(source) and source.strip() not in request_in(draft.question() or ""))


def _place_in(text: str, found: str) -> int | None:
    finding = Words([found]).scan(Passage(text), 0).found
    return finding and finding.start


def _is_name(found: str, entries: Sequence[str]) -> bool:
    """A number or an address counts as one. A common word does only if it has its capital in the ban too."""
    words = regex.findall(r"\p{L}+", found)
    if regex.search(r"\d|\w[@./]\w", found):
        return True
    if not (words and words[0][0].isupper() and words[-1][0].isupper()):
        return False
    is_listed = any(entry[0].isupper() and words[0] in entry for entry in entries)
    if is_listed and len(words) > 1 and all(word[0].isupper() for word in words):  # `Theresa May`
        return True
    is_rare = not all(is_common(word.lower()) for word in words)
    return is_content_word(words[0]) and _may_be_thing(words[-1]) and (is_listed or is_rare)


def _may_be_thing(found: str) -> bool:
    """Whether it is short, and ends in a noun or in a word that WordNet lacks."""
    words = regex.findall(r"\p{L}+", found)
    if not 0 < len(words) <= WORDS or not is_content_word(words[-1]):
        return False
    senses = graph.senses(words[-1], ["eng"])
    return not senses or any(map(graph.is_noun, senses))


def _is_quality(found: str) -> bool:
    """Whether it is an adjective that is hardly ever a noun, as `perfect` is, and `silver` isn't."""
    rows, counts = graph.senses(found, ["eng"]), wordnet.tag_counts()
    nouns, adjectives = (sum(counts[row] for row in rows if tables.part_of_speech(row) == own) for own in "na")
    return adjectives > 10 * nouns


def _is_sure_alone(cues: Cues, draft: Draft, first: int, last: int) -> Steps[bool]:
    """Whether its sentence fixes it with no request: `The Louvre is in` does, and `I would go to` doesn't."""
    lead = sentence_so_far(draft.text.string[: draft.text.length_at(first)])
    if not any(map(str.isalpha, lead)):
        return False
    return (yield from cues.logprob(lead, draft.text.tokens[first:last])) > SURE
