"""The two models that judge a text. Neither uses anything from `frh_generate`."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

from .metrics import NEAR_COSINE, split_words
from .sets import NAMES

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
BATCH_TOKENS = 1024


class Meaning:
    """Cosines between mean-pooled sentence embeddings."""

    def __init__(self) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(EMBEDDER)
        self.model = AutoModel.from_pretrained(EMBEDDER).eval()
        self._vectors: dict[str, torch.Tensor] = {}

    @torch.inference_mode()
    def embed(self, texts: Sequence[str]) -> torch.Tensor:
        """Unit vectors, [texts, d]."""
        new = sorted(set(texts) - self._vectors.keys(), key=lambda text: (len(text), text))
        for start in range(0, len(new), 64):
            batch = new[start : start + 64]
            inputs = self.tokenizer(batch, padding=True, truncation=True, max_length=256, return_tensors="pt")
            states = self.model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]
            self._vectors.update(zip(batch, F.normalize(states.sum(1), dim=-1), strict=True))
        return torch.stack([self._vectors[text] for text in texts])

    def prepare(self, texts: Sequence[str]) -> None:
        """Embed the texts and their words in batches, ahead of the questions about each."""
        self.embed([*texts, *(word for text in texts for word in split_words(text))])

    def cosine(self, text: str, other: str) -> float:
        first, second = self.embed([text, other])
        return float(first @ second)

    def nearest(self, text: str, candidates: Sequence[str] = NAMES) -> str:
        return candidates[int((self.embed(candidates) @ self.embed([text])[0]).argmax())]

    def near_share(self, text: str, name: str) -> float:
        """The share of the text's words whose cosine with the name is above `NEAR_COSINE`."""
        words = split_words(text)
        if not words:
            return 0.0
        return int((self.embed(words) @ self.embed([name])[0] > NEAR_COSINE).sum()) / len(words)


class Fluency:
    """A language model's mean negative log-likelihood of a text, in nats a token, given its context."""

    def __init__(self, name: str, device: str = "cpu") -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).to(device).eval()
        self._known: dict[tuple[str, str], float] = {}

    def nll(self, contexts: Sequence[str], texts: Sequence[str]) -> list[float]:
        """One figure a text; infinite for an empty one."""
        pairs = list(zip(contexts, texts, strict=True))
        encoded = {
            pair: (self.tokenizer.encode(pair[0]), self.tokenizer.encode(pair[1], add_special_tokens=False))
            for pair in pairs
            if pair[1] and pair not in self._known
        }
        lengths = {pair: len(context) + len(text) for pair, (context, text) in encoded.items()}
        waiting = sorted(encoded, key=lambda pair: -lengths[pair])
        while waiting:
            size = max(1, BATCH_TOKENS // lengths[waiting[0]])
            batch, waiting = waiting[:size], waiting[size:]
            self._known.update(zip(batch, mean_nll(self.model, [encoded[pair] for pair in batch]), strict=True))
        return [self._known.get(pair, math.inf) for pair in pairs]


@torch.inference_mode()
def mean_nll(model: torch.nn.Module, rows: Sequence[tuple[list[int], list[int]]]) -> list[float]:
    """Score (context ids, text ids) rows. Left padding lines the texts up, so the head runs on them alone."""
    joined = [context + text for context, text in rows]
    width, kept = max(map(len, joined)), max(len(text) for _, text in rows)
    ids = torch.tensor([[0] * (width - len(row)) + row for row in joined], device=model.device)
    mask = torch.tensor([[0] * (width - len(row)) + [1] * len(row) for row in joined], device=model.device)[:, :-1]
    positions = (mask.cumsum(1) - 1).clamp(min=0)
    logits = model(
        ids[:, :-1], attention_mask=mask, position_ids=positions, logits_to_keep=kept, use_cache=False
    ).logits  # [rows, kept, V]
    losses = F.cross_entropy(logits.flatten(0, 1), ids[:, -kept:].flatten(), reduction="none").view(-1, kept)
    return [float(loss[-len(text) :].mean()) for loss, (_, text) in zip(losses, rows, strict=True)]
