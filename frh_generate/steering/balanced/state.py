"""What the default rule remembers of one sequence."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..text.avoided import Avoided
from ..text.index import index_of
from ..text.matcher import Spot
from .dose import GAP, Dose
from .guide import Guide
from .repeats import MEMORY

SIGN = 0.25  # mentions, for a fully near token or a frame that fully shows the term: four such signs make one

# What follows one of these is a list's, a table's or a program's own, whatever guidance wrote before it.
STRUCTURE = re.compile(rb'[\n\t":|=/\\(){}\[\]<>]')


class Code(NamedTuple):
    """Whether a text is inside a fenced block or brackets, where a word out of place breaks it."""

    ticks: int = 0  # backticks so far. A fence has three and inline code one, so either makes the count odd.
    depth: int = 0

    @classmethod
    def of(cls, prompt: bytes) -> "Code":
        """A stray bracket or backtick in an earlier paragraph opens nothing."""
        return cls(prompt.count(b"```")).after(prompt.rpartition(b"```")[2].rpartition(b"\n\n")[2])

    def after(self, text: bytes) -> "Code":
        opened = 0 if self.ticks % 2 else sum(map(text.count, b"{[")) - sum(map(text.count, b"}]"))
        return Code(self.ticks + text.count(b"`"), max(self.depth + opened, 0))

    @property
    def is_open(self) -> bool:
        return bool(self.ticks % 2 or self.depth)


class State(NamedTuple):
    guide: Guide
    dose: Dose
    wanted: Spot
    banned: Spot
    strict: Spot
    discouraged: tuple[Spot, ...]
    code: Code
    alert: int  # tokens for which the text stays wary of the avoided terms
    in_play: int  # tokens for which the family's doubtful words are banned too
    is_chat: bool = False
    is_foreign: bool = False  # the user's message isn't in English
    opening: int = 0  # tokens that are left to the model before any hint or push
    recent: tuple[int, ...] = ()  # the last MEMORY tokens
    steered: tuple[bool, ...] = ()  # for each: it begins a word of prose that guidance wrote or led to
    in_steered: bool = False  # the text is in such prose
    is_led: bool = False  # guidance began the wanted word that is being written
    forced: float = 0.0  # how far the last token was a wanted word that guidance chose, from 0 to 1
    choice: int | None = None  # the token that guidance ranks first at this step, if the model doesn't
    booked: tuple[Dose, list[float]] | None = None  # the dose before the last token, and its mentions as text

    @classmethod
    def of(cls, guide: Guide, prompt: Sequence[int]) -> "State":
        banned, strict = (
            avoided.matcher.after(prompt) if avoided else Spot() for avoided in (guide.banned, guide.strict)
        )
        discouraged = tuple(avoided.matcher.after(prompt) for _, avoided in guide.discouraged)
        turn = next((i + 1 for i in reversed(range(len(prompt))) if prompt[i] in guide.tokens.special), 0)
        code = Code.of(b"".join(map(guide.tokens.read, prompt[turn:])))
        dose, is_named = Dose.first(len(guide.weights)), _names_subject(guide, prompt[-MEMORY:])
        alert = MEMORY * (is_named or is_alarming(guide, prompt[-MEMORY:]))
        return cls(guide, dose, guide.matcher.after(prompt), banned, strict, discouraged, code, alert, GAP * is_named)

    def playing(self) -> "State":
        """A doubtful word that is under way was begun in another sense, and may be finished."""
        return self._replace(in_play=GAP, strict=self.spot)

    def showing(self, shown: list[float]) -> "State":
        """Count how far, from 0 to 1, the last token's feature frame shows each term."""
        assert self.booked
        dose, mentions = self.booked
        mentions = [max(mention, SIGN * share) for mention, share in zip(mentions, shown, strict=False)]
        return self._replace(dose=dose.after(mentions, self.guide.toward), booked=None)

    @property
    def avoided(self) -> Avoided | None:
        """The words that are banned at this step."""
        return self.guide.strict if self.in_play else self.guide.banned

    @property
    def spot(self) -> Spot:
        """Where the text is in those words."""
        return self.strict if self.in_play else self.banned

    def after(self, token: int) -> "State":
        guide, is_known = self.guide, token < self.guide.near.shape[1]
        seen, is_chosen = guide.matcher.feed(self.wanted, token), token == self.choice
        near = guide.near[:, token].tolist() if is_known else [0.0] * len(guide.weights)
        own = guide.wants(seen.ended)
        mentions = [max(o * w, SIGN * n) for o, w, n in zip(own, guide.worth, near, strict=True)]
        is_led = is_chosen or (self.is_led and any(token == sequel.token for sequel in guide.sequels(self.wanted)))
        forced = max(max(o, n) * min(t, 1) for o, n, t in zip(own, near, guide.toward, strict=True))
        in_steered = (is_chosen or self.in_steered) and not STRUCTURE.search(guide.tokens.read(token))
        # A blank line parts paragraphs of prose, and not the rows of a table. A plain text loops through them.
        if not self.is_chat and b"".join(map(guide.tokens.read, (*self.recent[-1:], token))).endswith(b"\n\n"):
            in_steered = any(self.steered)
        is_steered = in_steered and is_known and bool(index_of(guide.tokens).starts_word[token])
        discouraged = zip(guide.discouraged, self.discouraged, strict=True)
        banned = guide.banned.matcher.feed(self.banned, token).spot if guide.banned else self.banned
        is_apart = guide.strict is not guide.banned
        strict = guide.strict.matcher.feed(self.strict, token).spot if guide.strict and is_apart else banned
        return State(
            guide=guide,
            dose=self.dose.after(mentions, guide.toward),
            wanted=seen.spot,
            banned=banned,
            strict=strict,
            discouraged=tuple(avoided.matcher.feed(spot, token).spot for (_, avoided), spot in discouraged),
            code=self.code.after(guide.tokens.read(token)),
            alert=max(self.alert - 1, 0),
            in_play=max(self.in_play - 1, int(bool(self.in_play and strict.begun))),
            is_chat=self.is_chat,
            is_foreign=self.is_foreign,
            opening=max(self.opening - 1, 0),
            recent=(*self.recent, token)[-MEMORY:],
            steered=(*self.steered, is_steered)[-MEMORY:],
            in_steered=in_steered,
            is_led=is_led,
            forced=forced * is_led,
            booked=(self.dose, mentions),
        )


def is_alarming(guide: Guide, tokens: Sequence[int]) -> bool:
    """Whether a token is fully near an avoided term."""
    near = guide.near[:, [token for token in tokens if token < guide.near.shape[1]]]
    return bool((near[[bool(away) for away in guide.away]] >= 1).any())


def _names_subject(guide: Guide, prompt: Sequence[int]) -> bool:
    spot = Spot()
    for token in prompt if guide.banned else ():
        assert guide.banned
        spot, _, closed = guide.banned.matcher.feed(spot, token)
        if closed:
            return True
    return False
