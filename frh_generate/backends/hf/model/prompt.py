"""The prompts of one call."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from ....errors import ConceptError
from .families import context_length
from .unwrapping import Model


@dataclass(frozen=True, eq=False)
class Prompt:
    """A left-padded batch."""

    content: Tensor  # [B, T] token ids, or [B, T, d] embeddings
    mask: Tensor  # [B, T], 0 on padding

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]], device: torch.device) -> "Prompt":
        """A row is padded with its own first token, so that a repetition penalty finds no token there that it lacks."""
        width = max(map(len, rows))
        ids = torch.tensor([[row[0]] * (width - len(row)) + list(row) for row in rows])
        mask = torch.tensor([[0] * (width - len(row)) + [1] * len(row) for row in rows])
        return cls(ids.to(device), mask.to(device))

    @cached_property
    def lengths(self) -> Tensor:
        return self.mask.long().sum(1)

    @cached_property
    def longest(self) -> int:
        return int(self.lengths.max())

    def check(self, model: Model) -> None:
        if self.mask.shape != self.content.shape[:2]:
            raise ConceptError(
                f"The attention mask is {tuple(self.mask.shape)}, but the prompts are {tuple(self.content.shape[:2])}. "
                "Pass the whole text, also when you pass the cache of an earlier turn."
            )
        if not self.lengths.all():
            raise ConceptError("A prompt is empty, or all padding.")
        if not self.mask[:, -1].all():
            raise ConceptError("The prompts are padded on the right. Set tokenizer.padding_side = 'left'.")
        context = context_length(model)
        if context and self.longest > context:
            raise ConceptError(f"A prompt has {self.longest} tokens, more than the model's context of {context}.")

    @property
    def width(self) -> int:
        return self.mask.shape[1]

    def is_real(self) -> list[list[bool]]:
        """The mask, on the host."""
        return self.mask.bool().tolist()

    def tokens(self) -> list[list[int]]:
        """Each prompt without its padding. An embedding has its column in place of a token, counted from the end."""
        return [ids[real].tolist() for ids, real in zip(self._ids, self.mask.bool().cpu(), strict=True)]

    def padding(self, row: int) -> int:
        """What the row begins with, as `tokens` would give it."""
        return int(self._ids[row, 0])

    def inputs(self) -> dict[str, Any]:
        """The `forward` arguments."""
        mask, name = self.mask.long(), "input_ids" if self.content.ndim == 2 else "inputs_embeds"
        return {name: self.content, "attention_mask": mask, "position_ids": (mask.cumsum(1) - 1).clamp(min=0)}

    @cached_property
    def _ids(self) -> Tensor:
        return self.content.cpu() if self.content.ndim == 2 else torch.arange(-self.width, 0).expand(self.mask.shape)
