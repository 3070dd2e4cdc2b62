"""The default rule: push a concept's words where they fit, look ahead for where they will, and then let go."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ...concepts.concept import Concept
from ...geometry.frames import unit_rows
from .base import Decision, Look, Rule, is_allowed
from .lexis import lexis
from .phrases import Phrase, Phrases


@dataclass
class Tuning:
    push: float = 9.0
    near_from: float = 3.0
    near_full: float = 10.0
    near_share: float = 1.0
    hit: float = 6.0
    start: float = 0.5
    rise: float = 0.05
    top: float = 1.5
    rest: float = 12.0
    relief: float = 1.5
    look: float = 2.0
    finish: float = 20.0
    doubt: float = 2.0
    sure: float = 3.0
    avoid: float = 12.0
    repeat: float = 2.0
    again: float = 0.5
    long: float = 1.0


T = Tuning()
_MEMORY = 48


class BalancedRule(Rule):
    def prepare(self, concepts: Sequence[Concept | None]) -> None:
        distinct = list(dict.fromkeys(concepts))
        index = torch.tensor([distinct.index(c) for c in concepts], device=self.device)
        terms = max(len(c._terms) for c in distinct if c)
        depth = max(len(term.frame) for c in distinct if c for _, term in c._terms)
        weights = torch.zeros(len(distinct), terms)
        nearness = torch.zeros(len(distinct), terms, self.width)
        frames = torch.zeros(len(distinct), terms, depth, len(self.whitening.mean))
        phrases: list[list[Phrase]] = [[] for _ in distinct]
        for i, concept in enumerate(distinct):
            for j, (weight, term) in enumerate(concept._terms if concept else ()):
                assert concept
                known = lexis(concept._space, term)
                weights[i, j] = weight
                nearness[i, j, : len(known.nearness)] = known.nearness
                frames[i, j, : len(term.frame)] = unit_rows(term.frame)
                for tokens in sorted(known.spaced | known.bare):
                    pushed = (tokens in known.own or len(tokens) == 1) and tokens not in known.bare
                    share = pushed * (1 if len(tokens) == 1 or not known.nearness.any() else T.long)
                    phrases[i].append(Phrase(j, tokens, tokens in known.bare, float(share)))
        vocabulary = next(filter(None, concepts))._space._vocabulary
        self.weights = self.strength * weights.to(self.device)[index]
        self.nearness = nearness.to(self.device)[index]
        self.near = T.near_share * ((self.nearness - T.near_from) / (T.near_full - T.near_from)).clamp(0, 1)
        self.frames = frames.to(self.device)[index] * math.sqrt(frames.shape[-1])
        self.phrases = Phrases(phrases, vocabulary.ends_in_letter, index)

    def __call__(self, scores: Tensor, generated: Tensor, look: Look) -> Decision:
        ph = self.phrases
        B, P = self.weights.shape
        t = generated.shape[1]
        toward, away = self.weights.clamp(min=0), (-self.weights).clamp(min=0)
        recent = generated[:, -_MEMORY:]
        n = recent.shape[1]
        windows = ph.windows(generated, n + 1)
        opened = ph.open_after(windows)
        of_term = F.one_hot(ph.term, P).float()  # [B, M, P]
        done = opened[:, :-1] & (ph.token[:, None] == recent[..., None]) & (ph.remaining == 0)[:, None]
        own = (done.float() @ of_term).clamp(max=1).transpose(1, 2)
        z = self.nearness.gather(2, recent[:, None].expand(-1, P, -1))
        hits = torch.maximum(own, (z > T.hit).float())  # [B, P, n]
        age = torch.arange(n, 0, -1, device=self.device)
        since = F.pad(torch.where(hits > 0, age - 1.0, torch.inf), (0, 1), value=torch.inf).amin(-1)
        ramp = torch.where(since.isinf(), T.start + T.rise * t, T.rise * T.relief * (since - T.rest / toward.clamp(min=1)))
        pressure = toward * ramp.clamp(0, T.top)

        now = opened[:, -1]
        p_m, away_m, toward_m = (x.gather(1, ph.term) for x in (pressure, away, toward))
        gain = torch.where(ph.depth == 0, T.push * p_m * ph.weight, 0)
        finish = T.finish * torch.where(ph.depth > 1, toward_m.clamp(max=1), (2 * p_m).clamp(max=1)) * (ph.weight > 0)
        gain = torch.where(ph.depth > 0, finish + T.push * p_m * (ph.weight > 0), gain) * now
        bonus = (T.push * pressure[..., None] * self.near).amax(1).scatter_reduce(1, ph.token, gain, "amax")
        said = torch.zeros_like(scores).scatter_reduce(1, recent, hits.amax(1), "amax")
        bonus = bonus * (1 - T.again * said)
        loss = T.avoid * away_m * (now & (ph.remaining == 0))
        penalty = torch.zeros_like(scores).scatter_reduce(1, ph.token, loss, "amax")
        active = self.weights.abs().amax(1, keepdim=True).clamp(max=1)
        adjusted = scores + bonus - penalty - T.repeat * active * _repeats(generated, scores)

        values, candidates = adjusted.topk(self.k)
        features = self.unit_features(look(candidates))
        sigmas = torch.einsum("bkd,bprd->bkpr", features, self.frames)
        after = ph.open_after(torch.cat([windows[:, -1:, 1:].expand(-1, self.k, -1), candidates[..., None]], 2))
        begun = after & ((ph.depth > 0) & (ph.weight > 0))[:, None]  # [B, k, M]
        row = (ph.depth.clamp(max=sigmas.shape[-1] - 1) + ph.term * sigmas.shape[-1])[:, None].expand_as(begun)
        fit = sigmas.flatten(2).gather(2, row)
        best_fit = torch.where(begun, fit, -torch.inf).amax(2)
        is_begun = begun.any(2)
        is_hit = (self.nearness.gather(2, candidates[:, None].expand(-1, P, -1)) > T.hit).any(1)
        frame_scores = (sigmas[..., 0] * self.weights.sign()[:, None]).sum(-1)
        ahead = T.look * (sigmas[..., 0] * (pressure - away.clamp(max=1) * 0.5)[:, None]).sum(-1)
        first = is_begun & ~is_hit & ~(begun & (ph.depth > 1)[:, None]).any(2)
        ahead = ahead - torch.where(first, T.doubt * pressure.amax(1, keepdim=True) * (T.sure - best_fit).clamp(min=0), 0)
        allowed = is_allowed(values, values[:, :1])
        shares = values.softmax(1).nan_to_num()
        ahead = (ahead - (shares * ahead).sum(1, keepdim=True)) * allowed
        return Decision(adjusted.scatter_add(1, candidates, ahead), candidates, frame_scores)


def _repeats(generated: Tensor, scores: Tensor, longest: int = 6) -> Tensor:
    t = generated.shape[1]
    padded = F.pad(generated, (longest, 0), value=-1)
    before = padded.unfold(1, longest, 1)
    same = (before[:, :-1] == before[:, -1:]) & (before[:, :-1] >= 0)
    run = same.flip(-1).cumprod(-1).sum(-1).float() if t else generated.float()
    return torch.zeros_like(scores).scatter_reduce(1, generated, run, "amax")
