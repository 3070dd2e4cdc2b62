"""A made-up model that keeps running into the concepts' words."""

import copy
import re
from functools import cache

import numpy as np
import torch

from .. import tiny
from ..rig import Rig

LISTS = [("music", "sitar"), ("ocean",), ("flat white",), ("coffee", "mandolin", "woman"), ("sadness", "old sofa")]


def clustered_rig():
    """Each of three words has a few near tokens, as it would in a trained head."""
    model, tokenizer = tiny.build(hidden_size=96), tiny.tokenizer()
    tokenizer.chat_template = "{% for m in messages %}{{ m.content }}.{% endfor %}"
    weight = model.lm_head.weight.data
    for word, *others in (["music", "song", "joy", "like"], ["ocean", "sea", "rain"], ["coffee", "tea", "like"]):
        for other in others:
            weight[tokenizer.encode(f" {other}")] += 2 * weight[tokenizer.encode(f" {word}")]
    return Rig(model, tokenizer)


class MadeUp:
    """A language model and its lookahead. A table has the logits that follow each state.

    Given further `phrases`, it writes those too, and any token in them.
    """

    device, room = torch.device("cpu"), 1000

    def __init__(self, rig, seed, prompts, phrases=()):
        texts = {token: rig.tokenizer.decode([token]) for token in range(len(rig.tokenizer))}
        self.texts = {token: text for token, text in texts.items() if re.fullmatch(r" ?[a-z]+|[.\n]", text)}
        self.spellings = [rig.oracle.spell(word) for word in (*sum(LISTS, ()), "sea", "song", "tea", "the", "musical")]
        self.spellings += [rig.tokenizer.encode(phrase) for phrase in phrases]
        self.texts |= {token: texts[token] for spelt in self.spellings for token in spelt}
        self.seed, self.prompts, self.table, self._read = seed, prompts, {}, cache(self._make)

    def read(self, ids):
        return self._read(tuple(ids))

    def _make(self, ids):
        random = np.random.default_rng([self.seed, *ids])
        logits, state = np.full(tiny.VOCABULARY, -np.inf), random.normal(size=96).astype(np.float32)
        logits[list(self.texts)] = 1.5 * random.normal(size=len(self.texts))
        for spelt in self.spellings:
            for place, token in enumerate(spelt):
                if ids[len(ids) - place :] == tuple(spelt[:place]):
                    logits[token] += random.uniform(2, 9) if place else random.uniform(0, 4)
        self.table[state[:4].tobytes()] = logits = logits.astype(np.float32)
        return logits.astype(float), state

    def _states(self, generated, endings):
        rows = zip(self.prompts, generated.tolist(), endings, strict=True)
        return torch.tensor(np.array([[self.read([*a, *b, *ending])[1] for ending in row] for a, b, row in rows]))

    def prompt_tokens(self):
        return self.prompts

    def beside(self, prompts, most):
        other = copy.copy(self)
        other.prompts = prompts
        return other

    def next_logits(self, generated):
        return torch.tensor(
            np.array([self.read(a + b)[0] for a, b in zip(self.prompts, generated.tolist(), strict=True)])
        )

    def next_state(self, generated):
        return self._states(generated, [[[]]] * len(generated))[:, 0]

    def __call__(self, generated, candidates, needed=None):
        """It reads another token in place of one that isn't needed."""
        candidates = candidates if needed is None else candidates.where(needed, 0)
        return self._states(generated, candidates[:, :, None].tolist())

    def along(self, generated, chains, needed):
        chains = chains.where(needed, 1)
        return self._states(generated, [[row[: n + 1] for n in range(len(row))] for row in chains.tolist()])

    def logits_ahead(self, states):
        return self.logits(states.flatten(0, 1)).unflatten(0, states.shape[:2])

    def logits(self, states):
        return torch.tensor(np.array([self.table[state[:4].tobytes()] for state in states.numpy()]))
