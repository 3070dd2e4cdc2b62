"""A model with its tokenizer and concepts, and one way to run either entry point."""

import re
from functools import cached_property

import torch

from frh_generate import ConceptGuidedDecoding, ConceptGuidedLogitsProcessor, ConceptSpace
from frh_generate.backends.hf.lanes.choice import lanes_for
from frh_generate.backends.hf.model.prompt import Prompt

from . import tiny
from .oracle import Oracle

WORDS = ["music", "song", "flat white"]


class Rig:
    def __init__(self, model, tokenizer=None):
        self.model, self.tokenizer = model, tokenizer or tiny.tokenizer()
        self.space = ConceptSpace(self.model, self.tokenizer)
        self.concept = self.space.from_words(WORDS)

    @cached_property
    def oracle(self):
        return Oracle(self.model, self.tokenizer)

    def inputs(self, prompts=tiny.PROMPTS):
        return self.tokenizer(prompts, return_tensors="pt", padding=len(prompts) > 1).to(self.model.device)

    def argument(self, entry, guide=None, **options):
        """The one argument that a user adds to `generate`."""
        guide = guide or self.concept
        if entry == "strategy":
            return {"custom_generate": ConceptGuidedDecoding(guide, **options)}
        return {"logits_processor": [ConceptGuidedLogitsProcessor(self.model, guide, **options)]}

    def generate(self, prompts=tiny.PROMPTS, steps=8, **options):
        """Each row's new tokens."""
        inputs = self.inputs(prompts)
        output = self.model.generate(**inputs, **{"max_new_tokens": steps, "do_sample": False, **options})
        return output[:, inputs.input_ids.shape[1] :].tolist()

    def expected(self, prompts=tiny.PROMPTS, steps=8, rule="paper", k=4, words=WORDS, **options):
        frame = self.oracle.frame(words)
        return [self.oracle.generate(self.tokenizer.encode(p), frame, rule, k, steps, **options) for p in prompts]

    @torch.no_grad()
    def lookahead_error(self, prompts=tiny.PROMPTS):
        """The largest relative distance of a candidate's state from its own pass's, for types where near-ties flip."""
        inputs, device, errors = self.inputs(prompts), self.model.device, []
        lanes, tokens = lanes_for(self.model, Prompt(inputs.input_ids, inputs.attention_mask)), [260, 280, 300]
        lanes.read(forks := [root.fork().feed([token]) for root in lanes.roots for token in tokens])
        states = lanes.states(forks)
        for prompt, row in zip(prompts, states.split(len(tokens)), strict=True):
            for token, state in zip(tokens, row, strict=True):
                ids = torch.tensor([[*self.tokenizer.encode(prompt), token]], device=device)
                true = self.model.base_model(ids).last_hidden_state[0, -1].float()
                errors.append(float((state - true).norm() / true.norm()))
        return max(errors)


def all_but(text):
    """A pattern that any other text matches."""
    return rf"(?s)^(?!{re.escape(text)}$)."
