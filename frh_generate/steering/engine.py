"""The guidance of one call: a rule, each sequence's state, and a lookahead."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from ..concepts.concept import Concept
from ..errors import ConceptError
from ..geometry.precision import current_precision, full_precision
from ..head.head import Head
from .base import Decision, Hinted, Lookahead, Setting, Steering
from .guidance import Guidance
from .hinting import Branch

_REWOUND = 64  # steps that assisted decoding can take back


class Engine:
    """`ends` are the tokens that end a text, and `limit` is the most that will be generated, if that is known."""

    def __init__(
        self,
        guidance: Guidance,
        concepts: list[Concept | None],
        head: Head,
        lookahead: Lookahead,
        ends: Iterable[int] = (),
        limit: int | None = None,
        is_traced: bool = False,
        takes_best: bool = False,
    ) -> None:
        self._guidance, self.concepts, self._head = guidance, concepts, head
        self._ends, self._limit = frozenset(ends), limit
        self._is_traced, self._takes_best = is_traced, takes_best
        self._steering: Steering | None = None
        self._decided: dict[int, list[Any]] = {}  # the sequences' states, by the number of tokens generated
        self.restart(lookahead, 0)

    @property
    def runs_ahead(self) -> bool:
        """Whether a loop can prepare the next step while the device is still at this one."""
        return self._steering is not None and not self._steering.reads_text

    def step(self, scores: Tensor, generated: Tensor, padding: Tensor | None = None) -> Decision:
        """Guide `scores` [B, V]. Rows where `padding` [B] isn't -1 have ended, and look ahead at that token."""
        look, length = _Look(self.lookahead, self._branch, generated, padding, scores.device), generated.shape[1]
        with full_precision(scores.device):
            steering = self._steering_for(scores)
            states = self._states(steering, generated)
            if padding is not None and steering.reads_text:
                pads = padding.tolist()
                states = [s if pad < 0 else steering.start(None, []) for s, pad in zip(states, pads, strict=True)]
            decision = steering.decide(states, scores.float(), look, length + 1 == self._limit)
        self._decided = {n: s for n, s in self._decided.items() if length - _REWOUND <= n < length}
        self._decided[length] = decision.states
        return decision

    def reorder(self, parents: Tensor) -> None:
        """Let each row continue the text of row `parents[row]`, as beam search does."""
        self.lookahead.reorder(parents.to(self.lookahead.device))
        if self._branch:
            self._branch.reorder(parents.to(self.lookahead.device))
        rows = parents.tolist()
        self.concepts = [self.concepts[row] for row in rows]
        self._decided = {n: [states[row] for row in rows] for n, states in self._decided.items()}

    def restart(self, lookahead: Lookahead, shared: int) -> None:
        """Go on with texts of which only the first `shared` generated tokens are as before."""
        hints = list(map(self._guidance.hint_for, self.concepts))
        self.lookahead = lookahead
        self._branch = Branch(lookahead, hints, self._head.vocabulary, self._limit) if any(hints) else None
        self._decided = {n: states for n, states in self._decided.items() if n <= shared}

    def _states(self, steering: Steering, generated: Tensor) -> list[Any]:
        known = max((n for n in self._decided if n < generated.shape[1]), default=None)
        if known is None:
            prompts = self.lookahead.prompt_tokens() if steering.reads_text else [[]] * len(self.concepts)
            states = list(map(steering.start, self.concepts, prompts))
        else:
            states = self._decided[known]
        for tokens in generated[:, known:].T.tolist() if steering.reads_text else ():
            states = list(map(steering.advance, states, tokens))
        return states

    def _steering_for(self, scores: Tensor) -> Steering:
        self._steering = self._steering or self._guidance.steering(self._setting(scores))
        return self._steering

    def _setting(self, scores: Tensor) -> Setting:
        guidance, width = self._guidance, scores.shape[1]
        if guidance.k > width:
            raise ConceptError(f"k is {guidance.k}, but the model has only {width} tokens.")
        use = {"is_traced": self._is_traced, "takes_best": self._takes_best}
        return Setting(self._head, guidance.k, guidance.strength, width, scores.device, self._ends, **use)


class _Look:
    """Runs the lookahead on its own device, and under the user's autocast."""

    def __init__(
        self,
        lookahead: Lookahead,
        branch: Branch | None,
        generated: Tensor,
        padding: Tensor | None,
        device: torch.device,
    ) -> None:
        self._branch = branch
        self._lookahead, self._generated, self._padding, self._device = lookahead, generated, padding, device
        self._precision = current_precision(device)

    def hinted(self, wanted: list[bool]) -> Hinted | None:
        if self._branch is None:
            return None
        with self._precision:
            found = self._branch.read(self._generated.to(self._lookahead.device), wanted)
        return found and Hinted(found.rows, found.plain.to(self._device), found.hinted.to(self._device))

    def state(self) -> Tensor:
        return self._run(self._lookahead.next_state, self._generated)

    def states(self, candidates: Tensor, needed: Tensor | None = None) -> Tensor:
        if self._padding is not None:
            candidates = candidates.where(self._padding[:, None] < 0, self._padding[:, None])
        return self._run(self._lookahead, self._generated, candidates, needed)

    def along(self, chains: Tensor, needed: Tensor) -> Tensor:
        return self._run(self._lookahead.along, self._generated, chains, needed)

    def logits(self, states: Tensor) -> Tensor:
        return self._run(self._lookahead.logits, states)

    def logits_ahead(self, states: Tensor) -> Tensor:
        return self._run(self._lookahead.logits_ahead, states)

    def _run(self, function: Callable[..., Tensor], *tensors: Tensor | None) -> Tensor:
        moved = (tensor.to(self._lookahead.device) for tensor in tensors if tensor is not None)
        with self._precision:
            return function(*moved).to(self._device).float()
