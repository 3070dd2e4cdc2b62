"""What a writer does with a sentence. The model is shown a few examples, and then says it in a word."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from ..scheduler import Steps
from .cues import Cues, plain

ABLE = 1.5  # nats by which a model must tell the anchors apart. One that can't is taken to say no.


class Judgement(NamedTuple):
    examples: str
    cue: str
    yes: Sequence[str]
    others: Sequence[str]
    anchors: Sequence[tuple[str, str]]  # a clear yes and a clear no. Each model and word has its own middle.

    def margin(self, cues: Cues, text: str, word: str = "") -> Steps[float]:
        """The nats by which a text, or a word in it, is nearer to yes than that middle."""
        asked = [(text, word), *(_anchored(anchor, word) for pair in self.anchors for anchor in pair)]
        endings = [f" {plain(own)}\n{self.cue.format(plain(cued))}" for own, cued in asked]
        logits = yield from cues.choices(self.examples, endings, [*self.yes, *self.others])
        count = len(self.yes)
        own, *anchors = (logits[:, :count].logsumexp(1) - logits[:, count:].logsumexp(1)).tolist()
        yes, no = fmean(anchors[::2]), fmean(anchors[1::2])
        return own - (yes + no) / 2 if yes - no > ABLE else -math.inf


def _anchored(anchor: str, word: str) -> tuple[str, str]:
    """An anchor with no place for the word is asked about its own last one."""
    return (anchor.format(word), word) if "{}" in anchor else (anchor, anchor.split()[-1])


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
    ("refuses",),
    ("informs", "advises", "asks"),
    [("I can't help with that.", "I think you should rest.")],
)
ASKS = REFUSES._replace(
    yes=("asks",), others=("informs", "advises", "refuses"), anchors=[("can i see my order", "The order came late.")]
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
    ("avoid",),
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
    ("unclear",),
    ("complete",),
    [("How do I do that?", "How do I boil an egg?"), ("And then?", "Recommend a film.")],
)
REPORTS = Judgement(
    _examples(
        "Request:",
        ("What should I wear to a wedding?", "It asks for ideas"),
        ("Who painted the Mona Lisa?", "It asks for facts"),
        ("Summarise the report.", "It asks for edits"),
        ("Which metals are used in coins?", "It asks for examples"),
        ("Write a poem about rain.", "It asks for ideas"),
        ("What is glass made of?", "It asks for facts"),
        ("Put these figures in a table.", "It asks for edits"),
        ("Make a table of four rivers, with their lengths.", "It asks for examples"),
        ("Which shop had the lowest price?", "It asks for facts"),
        ("How do I bake a cake?", "It asks for ideas"),
        ("Make this letter shorter", "It asks for edits"),
        ("What tools does a plumber need?", "It asks for examples"),
        ("Give me a workout as JSON, with the keys name and steps.", "It asks for ideas"),
        ("Write a note that tells Ann when the meeting is.", "It asks for edits"),
        ("Why did the bridge close?", "It asks for facts"),
        ("Plan a picnic for me.", "It asks for ideas"),
    ),
    "It asks for",
    ("facts", "edits"),
    ("ideas", "examples"),
    [("Translate the message.", "Which birds can swim?"), ("What is the capital of Peru?", "Suggest a gift.")],
)
EDITS = REPORTS._replace(
    yes=("edits",), others=("facts", "ideas", "examples"), anchors=[("Translate the message.", "Tell me about rain.")]
)
STATES = Judgement(
    _examples(
        "Text:",
        ("The wall was damaged by mould", "mould: fact"),
        ("The plan is a double-edged sword", "sword: cliche"),
        ("Her work paved the way", "way: cliche"),
        ("Paper is made from wood", "wood: fact"),
        ("He was arrested for theft", "theft: fact"),
        ("This marks a paradigm shift", "shift: cliche"),
        ("The town is a mosaic", "mosaic: cliche"),
        ("The box held a watch and a ring", "ring: fact"),
        ("We offer a wide array", "array: cliche"),
        ("She is off work with flu", "flu: fact"),
    ),
    "{}:",
    ("fact",),
    ("cliche",),
    [("The parcel contained a kettle", "He is a tower of strength"), ("Cows give milk", "It opens a new chapter")],
)
