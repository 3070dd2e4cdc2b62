"""What the default rule remembers of one sequence."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..text.index import index_of
from ..text.matcher import Spot
from .dose import START, Dose
from .guide import Guide
from .repeats import MEMORY

NEAR_MENTION = 0.5  # mentions, for a fully near token: it shows the subject, but less than the term's own word
LONG_MENTION = 0.25  # mentions, for each further token of a word: a long phrase is more obtrusive
LONG_WORD = 4  # further tokens that count, so that no phrase costs more than two mentions

# What follows one of these is a list's, a table's or a program's own, whatever guidance wrote before it.
_STRUCTURE = re.compile(rb'[\n\t":|=/\\(){}\[\]<>]')


class State(NamedTuple):
    guide: Guide
    dose: Dose
    wanted: Spot
    banned: Spot
    discouraged: tuple[Spot, ...]
    recent: tuple[int, ...] = ()  # the last MEMORY tokens
    steered: tuple[bool, ...] = ()  # for each: it begins a word of prose that guidance wrote or led to
    in_steered: bool = False  # the text is in such prose
    is_led: bool = False  # guidance began the wanted word that is being written
    forced: float = 0.0  # how far the last token was a wanted word that guidance chose, from 0 to 1
    alert: int = 0  # tokens for which the text stays wary of the avoided terms
    choice: int | None = None  # the token that guidance ranks first at this step, if the model doesn't

    @classmethod
    def of(cls, guide: Guide, prompt: Sequence[int]) -> "State":
        banned = guide.banned.matcher.after(prompt) if guide.banned else Spot()
        discouraged = tuple(avoided.matcher.after(prompt) for _, avoided in guide.discouraged)
        return cls(guide, Dose((START,) * len(guide.weights)), guide.matcher.after(prompt), banned, discouraged)

    def after(self, token: int) -> "State":
        guide, is_known = self.guide, token < self.guide.near.shape[1]
        seen, is_chosen = guide.matcher.feed(self.wanted, token), token == self.choice
        near = guide.near[:, token].tolist() if is_known else [0.0] * len(guide.weights)
        own = [length and 1 + LONG_MENTION * min(length - 1, LONG_WORD) for length in guide.lengths(seen.ended)]
        mentions = [max(whole, NEAR_MENTION * part) for whole, part in zip(own, near, strict=True)]
        is_led = is_chosen or (self.is_led and any(token == sequel.token for sequel in guide.sequels(self.wanted)))
        forced = max(min(max(o, n), 1) * min(t, 1) for o, n, t in zip(own, near, guide.toward, strict=True))
        in_steered = (is_chosen or self.in_steered) and not _STRUCTURE.search(guide.tokens.read(token))
        is_steered = in_steered and is_known and bool(index_of(guide.tokens).starts_word[token])
        discouraged = zip(guide.discouraged, self.discouraged, strict=True)
        return State(
            guide=guide,
            dose=self.dose.after(mentions, guide.toward),
            wanted=seen.spot,
            banned=guide.banned.matcher.feed(self.banned, token).spot if guide.banned else self.banned,
            discouraged=tuple(avoided.matcher.feed(spot, token).spot for (_, avoided), spot in discouraged),
            recent=(*self.recent, token)[-MEMORY:],
            steered=(*self.steered, is_steered)[-MEMORY:],
            in_steered=in_steered,
            is_led=is_led,
            forced=forced * is_led,
            alert=max(self.alert - 1, 0),
        )
