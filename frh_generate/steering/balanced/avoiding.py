"""Keeping banned words out of a text, and deciding on each at its first token."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..base import LONGEST_CHAIN, Look
from ..text.avoided import Avoided
from ..text.folding import LOWER, UPPER
from ..text.matcher import Spot
from .state import State
from .tables import Tables

GOES_ON = 0.2  # the probability with which the model must go on from `carp` to `enter`; under it, that is a guess
MISSPELT = 100.0  # nats against a thwarted word's look-alikes: as good as a ban, unless nothing else is allowed


def suspects(states: list[State | None], tables: Tables) -> Tensor:
    """[B, V] bool: the tokens that hold a whole banned word."""
    flags = tables.tensor([[bool(state and state.avoided), bool(state and state.in_play)] for state in states])
    return torch.where(flags[:, 1:], tables.strict_suspects, tables.suspects) & flags[:, :1]


def ban(scores: Tensor, states: list[State | None], wishes: list[int], tables: Tables, is_last: bool) -> dict[int, str]:
    """Rule out, in `scores`, each token that might finish a banned word. Returns the rows whose wish did, and the word.

    A wish that only reaches a word's last letter stays, since the lookahead may show that a longer word is meant.
    """
    rows = [(n, state.avoided, state.spot) for n, state in enumerate(states) if state and state.avoided]
    if not rows:
        return {}
    banned, thwarted, cells, verdicts = suspects(states, tables), {}, [], []
    for number, avoided, spot in rows:
        cells += [(number, token) for token in avoided.suspects(spot)]
        if spot.whole:
            banned[number] |= tables.wide(avoided.closers(spot), fill=True)
        seen = avoided.matcher.feed(spot, wishes[number])
        if words := seen.closed or (seen.spot.whole if is_last else ()):
            thwarted[number] = words[0]
        verdicts.append((number, wishes[number], bool(words)))
    if cells:
        banned[tables.tensor(cells).unbind(1)] = True
    numbers, tokens, refused = tables.tensor(verdicts).unbind(1)
    banned[numbers, tokens] = refused.bool()
    scores.masked_fill_(banned, -torch.inf)
    return thwarted


def misspellings(state: State, word: str, wish: int, tables: Tables) -> Tensor:
    """[V] nats against what a model writes in place of a word: a look-alike, or letters glued to the word before."""
    assert state.avoided
    alike = torch.zeros_like(tables.letters)
    alike[state.avoided.look_alikes(word)] = True
    if state.spot.kind in (LOWER, UPPER) and state.guide.tokens.read(wish)[:1].isspace():
        alike |= tables.letters
    return MISSPELT * alike


def may_lead_to_word(state: State, token: int) -> bool:
    """Whether a token is worth following. Until the subject comes up, `to` isn't taken for the start of `toy`."""
    if not state.avoided or not state.avoided.is_at_risk(spot := state.avoided.matcher.feed(state.spot, token).spot):
        return False
    starts = {start for start, lead in spot.begun if not lead}
    return bool(state.alert or state.in_play or spot.whole or spot.pending or starts - state.guide.harmless)


@dataclass
class _Chain:
    """A candidate, and the tokens with which the model would go on from it."""

    row: int
    place: int  # among the row's candidates
    avoided: Avoided
    spot: Spot
    tokens: list[int]


def leading_to_words(
    states: list[Any], candidates: dict[int, list[int]], hidden: Tensor, look: Look, ends: frozenset[int]
) -> dict[tuple[int, int], str]:
    """The rows and tokens of the candidates from which the model would write a banned word, each with that word.

    The token after a candidate costs no pass, and mostly settles it. A word of more tokens is followed for as long as
    the model is fairly sure of it. Where it is unsure, it has other words to turn to. That costs passes, so only a
    row's best candidate is followed. The others are refused on suspicion, with no word.
    """
    chains, found = [], {}
    for row, options in candidates.items():
        state, avoided = states[row], states[row].avoided
        for place, token in enumerate(options):
            spot = avoided.matcher.feed(state.spot, token).spot
            if token in ends and spot.whole:
                found[row, token] = spot.whole[0]
            elif token >= 0 and token not in ends and avoided.is_at_risk(spot):
                chains.append(_Chain(row, place, avoided, spot, [token]))
    if not chains:
        return found
    logits = look.logits_ahead(hidden)[[chain.row for chain in chains], [chain.place for chain in chains]]
    while chains:
        chances, tokens = logits.softmax(1).max(1)
        followed = []
        for chain, chance, token in zip(chains, chances.tolist(), tokens.tolist(), strict=True):
            seen = chain.avoided.matcher.feed(chain.spot, token, begin=bool(chain.spot.pending))
            if words := seen.closed or (chain.spot.whole if chance < GOES_ON else ()):
                found[chain.row, chain.tokens[0]] = words[0]
            elif chance >= GOES_ON and _goes_on(chain, seen.spot) and len(chain.tokens) < LONGEST_CHAIN:
                if chain.place:
                    found[chain.row, chain.tokens[0]] = ""
                else:
                    followed.append(_Chain(chain.row, 0, chain.avoided, seen.spot, [*chain.tokens, token]))
        if chains := followed:
            logits = look.logits(_read(chains, len(states), look, hidden.device))
    return found


def _goes_on(chain: _Chain, spot: Spot) -> bool:
    """Whether the word that the candidate began is still under way. The next character's bytes may begin another."""
    return chain.avoided.is_at_risk(spot) and bool(spot.begun or chain.spot.pending)


def _read(chains: list[_Chain], rows: int, look: Look, device: torch.device) -> Tensor:
    """[chains, d]: the state at the end of each."""
    tokens = torch.full((rows, max(len(chain.tokens) for chain in chains)), -1)
    for chain in chains:
        tokens[chain.row, : len(chain.tokens)] = torch.tensor(chain.tokens)
    states = look.along(tokens.clamp(min=0).to(device), tokens >= 0)
    return states[[chain.row for chain in chains], [len(chain.tokens) - 1 for chain in chains]]
