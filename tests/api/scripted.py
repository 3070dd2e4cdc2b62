"""A served model that says what a test tells it to, in one family's format."""

from types import SimpleNamespace

import torch
from transformers import GenerationConfig

from frh_generate import ConceptSpace
from frh_generate.serving.models import Served

from ..steering.made_up import MadeUp, unable
from ..steering.test_asides import builder_of


class Scripted(Served):
    """Its scripts are in the order in which it prefers them. One may be a function of the prompt's text."""

    batches, takes_hints = True, False

    def __init__(self, family, *scripts, ends=1):
        vars(space := ConceptSpace.__new__(ConceptSpace)).update(_builder=builder_of(family), _reader=None)
        super().__init__(["scripted"], space, GenerationConfig(eos_token_id=ends), 4000, 1)
        self._scripts, self.orders = scripts, []
        self.chat = self.head.vocabulary.chat  # worked out now, before a test changes the template that others share

    @property
    def prompt(self):
        return self.tokenizer.decode(self.orders[-1].prompt)

    def lanes(self, size):
        return MadeUp(self._read, [[0]])

    def _read(self, ids):
        """A call that is being mended has the start of its script in its prompt."""
        prompts = [start for order in self.orders for start in (order.prompt, order.form.unreasoned) if start]
        mended = {id(order.prompt) for order in self.orders if order.schema and not order.form.unreasoned}
        start = max(len(own) for own in prompts if id(own) not in mended and ids[: len(own)] == own)
        prompt, said = (self.head.vocabulary.tokens.text(*part) for part in (ids[:start], ids[start:]))
        logits = torch.zeros(self.setting.width)
        for rank, script in reversed(list(enumerate(self._scripts))):
            text = script(prompt) if callable(script) else script
            if (tokens := self.tokenizer.encode(text))[: len(ids) - start] == ids[start:]:
                logits[[*tokens, 1][len(ids) - start]] = 90 - 25 * rank
            elif text.startswith(said):
                logits[[*self.tokenizer.encode(text[len(said) :]), 1][0]] = 90 - 25 * rank
        return logits if logits.any() else logits.index_fill(0, torch.tensor(1), 30)

    def request(self, asked, lanes):
        self.orders.append(asked)
        lanes.open = lanes.roots[0].beside
        return super().request(asked, lanes)

    def cues(self, lanes, beside):
        return SimpleNamespace(has_room=False)

    def calibrator(self, keeps=False):
        return unable(self.head)
