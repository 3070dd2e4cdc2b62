"""Whether the model is thinking of an avoided subject, which tells `scotch` the drink from `scotch` the verb."""

import torch
from torch import Tensor

from ..checks.allowed import words_of
from .bans import Ban
from .holders import holders
from .writer import Setting

THINKING = 0.02  # the probability that the model gives to the subject's sure words, from which it is


class Watch:
    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self._sure: dict[tuple[Ban, ...], Tensor] = {}

    def __call__(self, bans: list[list[Ban]], scores: Tensor) -> Tensor:
        """[B] bool, from each row's bans and the model's own scores [B, V]."""
        if not any(ban.is_doubtful for row in bans for ban in row):
            return torch.zeros_like(scores[:, 0], dtype=torch.bool)
        return (scores.softmax(1) * torch.stack(list(map(self._sure_tokens, bans)))).sum(1) >= THINKING

    def _sure_tokens(self, bans: list[Ban]) -> Tensor:
        """[V] bool, for the terms that have doubtful words."""
        if (key := tuple(bans)) not in self._sure:
            tokens, terms = self._setting.head.vocabulary.tokens, {ban.term for ban in bans if ban.is_doubtful}
            checks = [words_of(ban.check) for ban in bans if ban.term in terms and not ban.is_doubtful]
            found = (token for check in checks if check for token in holders(check, tokens))
            self._sure[key] = self._setting.marked(found)
        return self._sure[key]
