"""The default rule: propose a concept's words where they fit, look ahead for where they will, and dose.

Adjustments are in nats, and nearness and frame scores in standard deviations of a cosine with a random direction, so
the constants don't depend on the model's size. docs/method.md explains each step.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ...concepts.concept import Concept
from ...geometry.frames import unit_rows
from .base import Decision, Look, Rule, is_allowed
from .dose import MEMORY, dose
from .lexis import lexis
from .phrases import Phrases
from .repeats import repeats

NEAR_FROM, NEAR_FULL = 3.0, 8.0  # the deviations over which a token goes from unrelated to fully near
NEAR_MENTION = 0.5  # what a fully near token counts for, against one of the term's own words
LONG_MENTION = 0.25  # what each further token adds to a word's count, for up to four

PUSH, NEAR_PUSH = 9.0, 7.0  # at pressure 1: for a term's own words, and for a fully near token
SAID, NEAR_SAID = 0.5, 0.3  # the share of each push that is left for a token used lately
FINISH = 20.0  # for the next token of a word that was begun
GLUE = 6.0  # against turning a pushed word into another, as `war` into `warped`
BRAKE = 8.0  # against near tokens, at excess 1
AVOID, NEAR_AVOID = 12.0, 6.0  # against a negative term's words, and its near tokens
REPEAT = 2.0  # for each token of a repeated run

LOOK, LOOK_AWAY = 2.0, 1.0  # for each deviation of a candidate's frame score: at pressure 1, and for a negative term
SURE = 3.0  # deviations at which the model is ready to go on with a begun word
CHECKED = 2.5  # what the worst candidate gains over the tokens that weren't looked at


class BalancedRule(Rule):
    """P is the largest number of terms in a row's concept, and M the number of entries in `Phrases`."""

    def prepare(self, concepts: Sequence[Concept | None]) -> None:
        distinct = list(dict.fromkeys(concepts))
        index = torch.tensor([distinct.index(concept) for concept in concepts], device=self.device)
        entries = [(i, j, c._space, *term) for i, c in enumerate(distinct) if c for j, term in enumerate(c._terms)]
        shape, width = (len(distinct), 1 + max(entry[1] for entry in entries)), len(self.whitening.mean)
        weights, nearness = torch.zeros(shape), torch.zeros(*shape, self.width)
        frames = torch.zeros(*shape, max(len(entry[-1].frame) for entry in entries), width)
        phrases: list[list] = [[] for _ in distinct]
        for i, j, space, weight, term in entries:
            known = lexis(space, term)
            weights[i, j] = self.strength * weight
            nearness[i, j, : len(known.nearness)] = known.nearness
            frames[i, j, : len(term.frame)] = math.sqrt(width) * unit_rows(term.frame)
            phrases[i] += [(j, phrase) for phrase in known.phrases]

        self.kinds = entries[0][2]._vocabulary.kinds.on(self.device, self.width)
        self.phrases = Phrases(phrases, index, self.kinds.ends_in_letter)
        self.frames = frames.to(self.device)[index]  # [B, P, r, d]
        self.near = _contrasted(nearness.to(self.device), weights.to(self.device))[index]  # [B, P, V]
        self.weights = weights.to(self.device)[index]  # [B, P]
        self.toward, self.away = self.weights.clamp(min=0), (-self.weights).clamp(min=0)
        self.active = self.weights.abs().amax(1, keepdim=True).clamp(max=1)  # [B, 1]
        self.shunned = NEAR_AVOID * self._over_near(self.away)  # [B, V]

    def __call__(self, scores: Tensor, generated: Tensor, look: Look) -> Decision:
        recent = generated[:, -MEMORY:]
        windows = self.phrases.windows(generated, recent.shape[1] + 1)
        opened = self.phrases.open_after(windows)
        now = opened[:, -1]  # [B, M]: the entries whose token could come next
        own, near = self._mentions(recent, opened[:, :-1])
        pressure, excess = dose(torch.maximum(own, NEAR_MENTION * near), generated.shape[1], self.toward)
        pressure = pressure * ~self.kinds.is_special[scores.argmax(1, keepdim=True)]  # a text that is over may end

        proposed = scores + self._push(recent, now, pressure) - self._restraint(now, excess)
        if recent.shape[1]:
            proposed -= self._keep_words_whole(generated, now, torch.maximum(own, near)[..., -1])
        values, candidates = proposed.topk(self.k)
        deviations = torch.einsum("bkd,bprd->bkpr", self.unit_features(look(candidates)), self.frames)
        frame_scores, gains = self._read_ahead(deviations, candidates, windows[:, -1:], now, pressure)
        allowed = is_allowed(values, values[:, :1])
        gains = gains - gains.where(allowed, torch.inf).amin(1, keepdim=True) + CHECKED * self.active
        return Decision(proposed.scatter_add_(1, candidates, gains.where(allowed, 0)), candidates, frame_scores)

    def _over_near(self, amounts: Tensor) -> Tensor:
        """[B, P] to [B, V]: each token takes the largest of its terms' amounts, scaled by how near it is."""
        return (amounts[..., None] * self.near).amax(1)

    def _mentions(self, recent: Tensor, opened: Tensor) -> tuple[Tensor, Tensor]:
        """Two [B, P, n]: where one of a term's words ended, and how near each token was to the term."""
        phrases = self.phrases
        near = self.near.gather(2, recent[:, None].expand(-1, self.near.shape[1], -1))
        ended = opened & (phrases.token[:, None] == recent[..., None]) & phrases.is_last[:, None]
        counts = (ended * (1 + LONG_MENTION * phrases.depth.clamp(max=4))[:, None]).transpose(1, 2)
        return torch.zeros_like(near).scatter_reduce_(
            1, phrases.term[..., None].expand_as(counts), counts, "amax"
        ), near

    def _push(self, recent: Tensor, now: Tensor, pressure: Tensor) -> Tensor:
        """[B, V]: for near tokens, for a word's first token, and for the next token of a word that was begun."""
        phrases = self.phrases
        near = NEAR_PUSH * self._over_near(pressure)
        near.scatter_(1, recent, NEAR_SAID * near.gather(1, recent))
        due, toward = pressure.gather(1, phrases.term), self.toward.gather(1, phrases.term)
        said = (phrases.token[..., None] == recent[:, None]).any(-1) & (phrases.depth == 0)
        # One token may be a word of its own, so it is completed only if the term is due. Two are always completed.
        committed = toward.where(phrases.depth > 1, 2 * due).clamp(max=1) * ((phrases.depth > 0) & (phrases.share > 0))
        gains = PUSH * due * phrases.share * torch.where(said, SAID, 1.0) + FINISH * committed
        return near.scatter_reduce_(1, phrases.token, gains * now, "amax")

    def _restraint(self, now: Tensor, excess: Tensor) -> Tensor:
        """[B, V]: against negative terms, and against more of a term than its dose."""
        phrases = self.phrases
        avoided = AVOID * self.away.gather(1, phrases.term) * (now & phrases.is_last)
        return self.shunned.scatter_reduce(1, phrases.token, avoided, "amax") + BRAKE * self._over_near(excess)

    def _keep_words_whole(self, generated: Tensor, now: Tensor, just_said: Tensor) -> Tensor:
        """[B, V]: against repeating the text, though never in mid-word, and against growing a word just pushed."""
        phrases, kinds = self.phrases, self.kinds
        mid_word = kinds.ends_in_letter[generated[:, -1:]] & kinds.continues_word
        repeated = REPEAT * self.active * repeats(generated, kinds.starts_word) * ~kinds.is_special
        glued = GLUE * (just_said.clamp(max=1) * self.toward.clamp(max=1)).amax(1, keepdim=True)
        exempt = torch.where(now & (phrases.depth > 0) & (phrases.share > 0), 0, torch.inf)
        return torch.where(mid_word, glued, repeated).scatter_reduce_(1, phrases.token, exempt, "amin")

    def _read_ahead(
        self, deviations: Tensor, candidates: Tensor, window: Tensor, now: Tensor, pressure: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Two [B, k]: frame scores and gains, from each candidate's deviations [B, k, P, r] along the frames' rows.

        Row 0 says whether a word could start after the candidate. If the candidate is token j - 1 of a word, row j says
        whether the model would go on with it.
        """
        phrases = self.phrases
        starts = deviations[..., 0]
        gains = (starts * (LOOK * pressure - LOOK_AWAY * self.away.clamp(max=1))[:, None]).sum(-1)
        after = phrases.open_after(torch.cat([window[..., 1:].expand(-1, self.k, -1), candidates[..., None]], 2))
        begun = after & ((phrases.depth > 0) & (phrases.share > 0))[:, None]
        rows = phrases.term * deviations.shape[-1] + phrases.depth.clamp(max=deviations.shape[-1] - 1)
        fit = deviations.flatten(2).gather(2, rows[:, None].expand_as(begun)).where(begun, -torch.inf).amax(2)
        is_word = ((phrases.token[:, None] == candidates[..., None]) & (now & phrases.is_last)[:, None]).any(2)
        inside = begun.any(2) & ~is_word
        opens = inside & ~(begun & (phrases.depth > 1)[:, None]).any(2)
        doubt = LOOK * pressure.amax(1, keepdim=True) * (SURE - fit).clamp(min=0)
        frame_scores = fit.where(inside, (starts * self.weights.sign()[:, None]).sum(-1))
        return frame_scores, (gains - doubt.where(opens, 0)) * ~self.kinds.is_special[candidates]


def _contrasted(nearness: Tensor, weights: Tensor) -> Tensor:
    """Deviations to [0, 1], less the nearness to any term of the other sign: `person` is near `woman` and `man`."""
    near = ((nearness - NEAR_FROM) / (NEAR_FULL - NEAR_FROM)).clamp(0, 1)
    positive = (weights > 0)[..., None]
    opposed = torch.where(positive, (near * ~positive).amax(1, keepdim=True), (near * positive).amax(1, keepdim=True))
    return (near - opposed).clamp(min=0)
