"""A sentence embedder, as a judge that uses nothing from `frh_generate`."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from transformers import AutoModel, AutoTokenizer

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"


class Meaning:
    def __init__(self) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(EMBEDDER)
        self.model = AutoModel.from_pretrained(EMBEDDER).eval()

    @torch.inference_mode()
    def embed(self, texts: Sequence[str]) -> torch.Tensor:
        """Mean-pooled unit vectors, [texts, d]."""
        vectors = []
        for start in range(0, len(texts), 64):
            batch = list(texts[start : start + 64])
            inputs = self.tokenizer(batch, padding=True, truncation=True, max_length=256, return_tensors="pt")
            states = self.model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]
            vectors.append(F.normalize(states.sum(1), dim=-1))
        return torch.cat(vectors)
