"""Guidance around code whose `generate` calls can't be edited."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from transformers import StoppingCriteriaList, StopStringCriteria

from ..errors import ConceptError
from ..models.head import Model, language_model
from .engine import Guide
from .options import DEFAULT_K, DEFAULT_RULE
from .strategy import ConceptGuidedDecoding

_POSITIONAL = ("inputs", "generation_config", "logits_processor", "stopping_criteria", "prefix_allowed_tokens_fn")
_lock = threading.Lock()


class _GuidedGenerate:
    """Stands in for `model.generate` while any block is open on the model."""

    def __init__(self, model: Model) -> None:
        self.model, self.original, self.was_own = model, model.generate, "generate" in vars(model)
        self.blocks: list[tuple[int, ConceptGuidedDecoding]] = []  # thread and strategy, oldest first
        self.last_closed: list[tuple[int, ConceptGuidedDecoding]] = []  # for a thread that starts as its block ends

    def __call__(self, *positional: Any, **options: Any) -> Any:
        blocks = self.blocks[:] or self.last_closed
        own = [block for block in blocks if block[0] == threading.get_ident()]
        strategy = (own or blocks)[-1][1]
        options |= zip(_POSITIONAL, positional, strict=False)
        if len(positional) > len(_POSITIONAL):
            raise ConceptError(f"Inside guided(), pass the arguments after {_POSITIONAL[-1]} by name.")
        setting = partial(self._setting, options)
        if options.pop("custom_generate", None) is not None:
            raise ConceptError("Inside guided(), generate can't take another custom_generate.")
        if setting("cache_implementation") == "paged":
            raise ConceptError("cache_implementation='paged' bypasses guidance. Use another cache.")
        if setting("token_healing"):
            raise ConceptError("token_healing works only with ConceptGuidedLogitsProcessor.")
        if stops := setting("stop_strings"):
            # transformers drops `tokenizer` on the way to a custom strategy, and then misses it.
            concept = next(filter(None, strategy._guidance.concepts), None)
            tokenizer: Any = options.get("tokenizer") or (concept and concept._space._vocabulary.tokenizer)
            criteria = [*(options.get("stopping_criteria") or []), StopStringCriteria(tokenizer, stops)]
            options |= {"stop_strings": None, "stopping_criteria": StoppingCriteriaList(criteria)}
        return self.original(**options, custom_generate=strategy)

    def _setting(self, options: dict[str, Any], name: str) -> Any:
        if name in options:
            return options[name]
        given = getattr(options.get("generation_config"), name, None)
        return getattr(self.model.generation_config, name, None) if given is None else given


@contextmanager
def guided(
    model: Any,
    guide: Guide,
    *,
    k: int = DEFAULT_K,
    rule: str = DEFAULT_RULE,
    strength: float = 1.0,
    trace: bool = False,
) -> Iterator[ConceptGuidedDecoding]:
    """Guide every `generate` call on `model` inside the block, and give the strategy, whose `trace` you can read.

    A call follows the innermost block of its own thread or, if that has none, the newest block of any thread.
    """
    model = language_model(model)
    strategy = ConceptGuidedDecoding(guide, k=k, rule=rule, strength=strength, trace=trace)
    strategy._guidance.check(model)
    block = (threading.get_ident(), strategy)
    with _lock:
        generate = model.generate if isinstance(model.generate, _GuidedGenerate) else _GuidedGenerate(model)
        generate.blocks.append(block)
        model.generate = generate
    try:
        yield strategy
    finally:
        with _lock:
            generate.last_closed = [block]
            generate.blocks.remove(block)
            if not generate.blocks and generate.was_own:
                model.generate = generate.original
            elif not generate.blocks:
                del model.generate
