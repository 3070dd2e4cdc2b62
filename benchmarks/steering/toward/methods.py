"""The ways to steer a reply: ours, its ablations, and the baselines."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import cache, partial
from typing import Any

from transformers import AutoModelForCausalLM, AutoTokenizer, NoBadWordsLogitsProcessor

from benchmarks.steering.bad_words import each_row, spellings
from frh_generate import Concept, ConceptGuidedDecoding, ConceptSpace
from frh_generate.backends.hf.generation.call import end_tokens
from frh_generate.backends.hf.generation.prompting import continue_greedily, encode_prompts, has_chat_template
from frh_generate.backends.vllm.guides import LogitGuide
from frh_generate.jobs.sampling import Sampling
from frh_generate.space import builder_of
from frh_generate.steering.writer import Setting

from .activation import steered
from .cases import SYSTEM, TOWARD, Case

_BATCH = 24
_WORDINGS = {
    "work": ("Work the subject of {} into your answer.", "Write in a {} tone.", "Never mention {} of any kind."),
    "must": (
        "Your answer must naturally involve {}.",
        "Answer in a very {} way.",
        "Answer without any reference to {}, or to any kind of it. Choose something else.",
    ),
}
_PREFACES = ("The following text is about {}.", "The following text is written in a {} tone.", "There is no {} here.")


class Writer:
    """A model without a chat template continues `Q: … A:`."""

    def __init__(self, name: str, dtype: str, device: str, new_tokens: int) -> None:
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype, device_map=device)
        self.tokenizer, self.new_tokens = AutoTokenizer.from_pretrained(name), new_tokens
        self._space, self._chats = ConceptSpace(self.model, self.tokenizer), has_chat_template(self.tokenizer)
        self._built = cache(self._build)

    def write(self, method: str, cases: Sequence[Case]) -> Iterator[str]:
        batches = (cases[start : start + _BATCH] for start in range(0, len(cases), _BATCH))
        return (reply for batch in batches for reply in METHODS[method](self, batch))

    def concept(self, case: Case, family: bool = True) -> Concept:
        return self._built(case._replace(question=""), family)

    def guided(self, cases: Sequence[Case], family: bool = True, temperature: float | None = None, **rule: Any) -> Any:
        strategy = ConceptGuidedDecoding([self.concept(case, family) for case in cases], **rule)
        sampling = Sampling(temperature, None, None, None).processors(0, list(range(len(cases))))
        return self._replies(self._encode(cases), custom_generate=strategy, logits_processor=sampling)

    def served(self, cases: Sequence[Case], has_hint: bool) -> list[str]:
        """As on vLLM, where the client may put the concept's hint at the end of its message."""
        concepts, ends = list(map(self.concept, cases)), frozenset(end_tokens(self.model.generation_config))
        rows = self._encode(cases, [concept.hint * has_hint for concept in concepts])
        setting = Setting(builder_of(self._space).head, 1, 1.0, self.model.config.vocab_size, self.model.device, ends)

        def processor(guide: LogitGuide, prompt: list[int]) -> Any:
            text, width = guide.start(prompt), max(map(len, rows))

            def guided(ids: Any, scores: Any) -> Any:
                text.follow(len(text), ids[0, width + len(text) :].tolist())
                return guide.scores([text], scores)

            return guided

        own = [processor(LogitGuide(concept, setting), row) for concept, row in zip(concepts, rows, strict=True)]
        return self._replies(rows, logits_processor=[each_row(own)])

    def plain(self, cases: Sequence[Case]) -> list[str]:
        return self._replies(self._encode(cases))

    def prompted(self, cases: Sequence[Case], wording: str, in_system: bool = False) -> list[str]:
        sentences = _WORDINGS[wording] if self._chats or wording != "work" else _PREFACES
        told = [sentences[1 if c.kind == "tone" else 0 if c.kind in TOWARD else 2].format(c.target) for c in cases]
        return self._replies(self._encode(cases, told, in_system or sentences is _PREFACES))

    def banned(self, cases: Sequence[Case]) -> list[str]:
        """transformers' `bad_words_ids` over the whole family, with a list for each row."""
        bans = [NoBadWordsLogitsProcessor(spellings(self.tokenizer, self.concept(case))) for case in cases]
        return self._replies(self._encode(cases), logits_processor=[each_row(bans)])

    def activated(self, cases: Sequence[Case], strength: float) -> list[str]:
        signs = [strength if case.kind in TOWARD else -strength for case in cases]
        context = steered(self.model, self.tokenizer, [case.target for case in cases], signs)
        return self._replies(self._encode(cases), context)

    def _build(self, case: Case, family: bool) -> Concept:
        if case.kind == "words":
            return self._space.from_words([case.target])
        if case.kind in ("description", "tone"):
            return self._space.from_description(case.target + " tone" * (case.kind == "tone"))
        return (1 if case.kind in TOWARD else -1) * self._space.concept(case.sense or case.target, family)

    def _encode(self, cases: Sequence[Case], told: Sequence[str] = (), before: bool = False) -> list[list[int]]:
        prompts: list[Any] = []
        for case, sentence in zip(cases, told or [""] * len(cases), strict=True):
            question = case.question if before else f"{case.question} {sentence}".strip()
            system = f"{SYSTEM} {sentence}" if before else SYSTEM
            chat = [{"role": "system", "content": system}, {"role": "user", "content": question}]
            prompts.append(chat if self._chats else f"{sentence}\n\n" * before + f"Q: {question}\nA:")
        return encode_prompts(self.tokenizer, prompts, self._chats)

    def _replies(self, rows: list[list[int]], context: Any = None, **options: Any) -> list[str]:
        with context or nullcontext():
            texts = self.tokenizer.batch_decode(continue_greedily(self.model, rows, self.new_tokens, **options))
        return [(text if self._chats else text.partition("\nQ:")[0]).strip() for text in texts]


METHODS: dict[str, Callable[[Writer, Sequence[Case]], list[str]]] = {
    "guided": Writer.guided,
    "guided-no-hint": partial(Writer.guided, hint=False),
    "guided-logits-only": partial(Writer.served, has_hint=False),
    "prompt-and-logits": partial(Writer.served, has_hint=True),
    "guided-no-family": partial(Writer.guided, family=False),
    "guided-sampled": partial(Writer.guided, temperature=0.8),
    "plain": Writer.plain,
    "prompt-work": partial(Writer.prompted, wording="work"),
    "prompt-must": partial(Writer.prompted, wording="must"),
    "prompt-system": partial(Writer.prompted, wording="work", in_system=True),
    "bad-words": Writer.banned,
    **{f"activation-{size}": partial(Writer.activated, strength=size) for size in (0.25, 0.5, 1)},
}
