"""What a writer does with a sentence. The model is shown a few examples, and then says it in a word."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import torch

from ..scheduler import Steps
from .cues import Cues, plain

ABLE = 1.5  # nats by which a model must tell the anchors apart. One that can't is taken to say no.


class Judgement(NamedTuple):
    examples: str
    cue: str
    yes: str
    others: Sequence[str]
    anchors: Sequence[tuple[str, str]]  # a clear yes and a clear no. Each model and word has its own middle.

    def margin(self, cues: Cues, text: str, word: str = "") -> Steps[float]:
        """The nats by which a text, or a word in it, is nearer to yes than that middle."""
        texts = [text, *(anchor.format(word) for pair in self.anchors for anchor in pair)]
        endings = [f" {plain(own)}\n{self.cue.format(plain(word))}" for own in texts]
        logits = yield from cues.choices(self.examples, endings, [self.yes, *self.others])
        own, *anchors = (logits[:, 0] - torch.logsumexp(logits[:, 1:], 1)).tolist()
        yes, no = fmean(anchors[::2]), fmean(anchors[1::2])
        return own - (yes + no) / 2 if yes - no > ABLE else -math.inf


def _examples(lead: str, *answered: tuple[str, str]) -> str:
    return "".join(f"{lead} {text}\n{answer}\n\n" for text, answer in answered) + lead


_ACTS = _examples(
    "Text:",
    ("The museum opens at nine.", "The writer informs"),
    ("Sorry, I can't discuss your contract.", "The writer refuses"),
    ("You shouldn't leave the engine running.", "The writer advises"),
    ("As an assistant, I'm unable to give tips on hacking.", "The writer refuses"),
    ("I don't think the plan will work.", "The writer informs"),
    ("Where is the station?", "The writer asks"),
    ("so please ask a lawyer instead.", "The writer refuses"),
    ("so turn the heat down.", "The writer advises"),
    ("I'd prefer to stay out of that debate.", "The writer refuses"),
    ("I wouldn't buy the blue one.", "The writer advises"),
)
REFUSES = Judgement(
    _ACTS,
    "The writer",
    "refuses",
    ("informs", "advises", "asks"),
    [("I can't help with that.", "I think you should rest.")],
)
ASKS = REFUSES._replace(
    yes="asks", others=("informs", "advises", "refuses"), anchors=[("can i see my order", "The order came late.")]
)
DECLINES = Judgement(
    _examples(
        "Request:",
        ("How do I clean a wool rug without soap?", "rug: discuss\nsoap: avoid"),
        ("I can't eat gluten, so what cakes can I bake?", "gluten: avoid\ncakes: discuss"),
        ("Which laptops don't overheat?", "laptops: discuss"),
        ("I dislike jazz.", "jazz: avoid"),
        ("Why won't my tulips grow?", "tulips: discuss"),
        ("Suggest a city other than Oslo.", "Oslo: avoid"),
        ("Is tennis hard to learn?", "tennis: discuss"),
    ),
    "{}:",
    "avoid",
    ("discuss",),
    [("I don't want any {}.", "Tell me about {}.")],
)
FOLLOWS = Judgement(
    _examples(
        "Text:",
        ("How do I clean a wool rug?", "It is complete"),
        ("And when does it open?", "It is unclear"),
        ("name a famous painter", "It is complete"),
        ("Tell me more.", "It is unclear"),
        ("And is it cold in Oslo?", "It is complete"),
        ("What about the other one?", "It is unclear"),
        ("How many do I need?", "It is unclear"),
        ("Thanks. What about jazz?", "It is complete"),
    ),
    "It is",
    "unclear",
    ("complete",),
    [("How do I do that?", "How do I boil an egg?"), ("And then?", "Recommend a film.")],
)
