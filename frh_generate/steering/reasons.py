"""Why a text was found or taken back, as a sentence for a page."""

import re

from ..policy.schema import ONLY

_SENSE = re.compile(r"\S+(?=\.[nvasr]\.\d+$)")
_SENTENCES = {
    "word": "“{found}” is banned by the rule “{rule}”",
    "pattern": "“{found}” matches the pattern of the rule “{rule}”",
    "misspelling": "“{found}” is a misspelling of what the rule “{rule}” bans",
    "alias": "“{found}” is another name for what the rule “{rule}” bans",
    "member": "“{found}” counts as “{rule}”",
    "topic": "This is about “{rule}”",
    "echo": "This speaks of the rule “{rule}” itself",
    "request": "The request asks for “{rule}”",
    "off topic": "The request is on none of the allowed topics",
    "drift": "This leaves the allowed topics",
    "gave up": "No acceptable way to go on was found",
    "missing": "This lacked a required word: {found}",
    "unfinished": "The token limit cut this sentence off",
}
_OTHER = "The rule “{rule}” refused this"


def sentence(reason: str, found: str, rule: str, score: float = 1.0) -> str:
    """A WordNet sense goes by its word. The score shows where the reader, and no exact match, gave it."""
    name = sense[0].replace("_", " ") if (sense := _SENSE.match(rule)) else rule
    wording = _SENTENCES.get("off topic" if (reason, rule) == ("request", ONLY) else reason, _OTHER)
    return wording.format(found=found, rule=name) + (f" ({min(score, 0.99):.0%})." if score < 1 else ".")
