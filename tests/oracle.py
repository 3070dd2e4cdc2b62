"""The method written out plainly in float64: no cache, no batch, one candidate at a time.

It shares no code with the package.
"""

import math

import numpy as np
import torch


class Oracle:
    def __init__(self, model, tokenizer):
        self.model, self.tokenizer = model, tokenizer
        self.weight = model.get_output_embeddings().weight.detach()[: len(tokenizer)].double().cpu().numpy()
        values, vectors = np.linalg.eigh(np.cov(self.weight.T))
        self.root = vectors @ np.diag(values**0.5) @ vectors.T
        self.tokens = (self.weight - self.weight.mean(0)) @ (vectors @ np.diag(values**-0.5) @ vectors.T)

    def spell(self, word):
        return self.tokenizer.encode(word if "\u4e00" <= word[0] <= "\u9fff" else " " + word, add_special_tokens=False)

    def frame(self, words):
        return nearest_frame([self.tokens[self.spell(word)] for word in words])

    @torch.no_grad()
    def read(self, ids, companion=None):
        """The logits after `ids`, and every state that the head read.

        Longrope picks its frequencies by a batch's longest row, so that row can be given as a `companion`.
        """
        rows = [ids] if companion is None else [ids, companion]
        width = max(map(len, rows))
        padded = torch.tensor([row + [0] * (width - len(row)) for row in rows], device=self.model.device)
        seen = []
        with self.model.get_output_embeddings().register_forward_pre_hook(lambda _, args: seen.append(args[0])):
            logits = self.model(padded, use_cache=False).logits
        return logits[0, len(ids) - 1].double().cpu().numpy(), seen[0][0, : len(ids)].double().cpu().numpy()

    def score(self, rule, frame, states):
        rows = len(frame)
        if rule == "authors":
            return sum(frame[j] @ states[-1] / math.sqrt(rows * (j + 1)) for j in range(rows))
        features = states @ self.root
        pairs = [(frame[j], features[len(features) - rows + j]) for j in range(rows) if len(features) - rows + j >= 0]
        return sum(cosine(row, feature) for row, feature in pairs) / rows

    def generate(self, prompt, frame, rule, k, steps, limit=math.inf, longest=None, eos=()):
        """The new tokens under the paper's rule or the authors'."""
        ids = list(prompt)

        def read(text):
            return self.read(text, longest and [0] * (longest + len(text) - len(prompt)))

        while len(ids) < len(prompt) + steps and (len(ids) == len(prompt) or ids[-1] not in eos):
            candidates = np.argsort(-read(ids)[0])[:k].tolist()
            if frame is None or len(ids) >= limit:
                ids.append(candidates[0])
            else:
                ids.append(max(candidates, key=lambda token: self.score(rule, frame, read([*ids, token])[1])))
        return ids[len(prompt) :]


def nearest_frame(frames):
    total = np.zeros((max(map(len, frames)), frames[0].shape[1]))
    for frame in frames:
        total[: len(frame)] += frame
    u, _, vt = np.linalg.svd(total, full_matrices=False)
    return u @ vt


def cosine(a, b):
    return a @ b / (np.linalg.norm(a) * np.linalg.norm(b))


def token_scores(frame, features, unit=True):
    """Eq. 21 at each token. Zero rows, of the concept or before the text, don't count."""
    rows = [(j, row) for j, row in enumerate(frame) if np.linalg.norm(row) > 0]
    compare = cosine if unit else np.dot
    return [
        sum(compare(row, features[t - len(frame) + 1 + j]) for j, row in rows if t - len(frame) + 1 + j >= 0)
        / math.sqrt(len(rows) * min(len(frame), t + 1))
        for t in range(len(features))
    ]
