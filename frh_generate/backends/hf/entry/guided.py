"""Guidance around code whose `generate` calls can't be edited."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from transformers import StoppingCriteriaList, StopStringCriteria

from ....errors import ConceptError
from ....steering.guidance import Concepts, Guidance
from ....steering.options import DEFAULT_K, DEFAULT_RULE
from ....steering.rule import Rule
from ..model.heads import check_model
from ..model.unwrapping import Model, language_model
from .carrying import Carrier, Opening
from .strategy import ConceptGuidedDecoding

_POSITIONAL = ("inputs", "generation_config", "logits_processor", "stopping_criteria", "prefix_allowed_tokens_fn")
_lock = threading.RLock()


@dataclass(eq=False)
class _Block:
    model: Model
    strategy: ConceptGuidedDecoding
    tokenizer: Any  # the concept's, unless that was unpickled
    thread: int
    origin: "_Block | None" = None  # what was opened again for work that it had started. It guides no other thread.
    has_served: bool = False


def _block_among(blocks: list[_Block]) -> _Block | None:
    """The one that a call on this thread follows."""
    own = [block for block in blocks if block.thread == threading.get_ident()]
    if own and own[-1].origin and own[-1].has_served and own[-1].origin not in blocks:
        # It may be a worker, which now has a job from a newer block.
        return [block for block in blocks if block is own[-1] or not block.origin][-1]
    return next(reversed(own or [block for block in blocks if not block.origin]), None)


class _GuidedGenerate:
    """Stands in for `model.generate` while any block is open on the model."""

    def __init__(self, model: Model) -> None:
        self.model, self.original, self.was_own = model, model.generate, "generate" in vars(model)
        self.last_closed: list[_Block] = []  # for a thread that calls as a block ends

    def install(self) -> None:
        # `copy` and `pickle` ask the object itself for its state, so a copy gets neither of these.
        self.model.__dict__.update(generate=self, __getstate__=self._plain_state)

    def remove(self) -> None:
        self._undo(self.model.__dict__)

    def _plain_state(self) -> dict[str, Any]:
        kind: Any = type(self.model)
        state = kind.__getstate__(self.model).copy()
        self._undo(state)
        return state

    def _undo(self, state: dict[str, Any]) -> None:
        del state["generate"], state["__getstate__"]
        if self.was_own:
            state["generate"] = self.original

    def __call__(self, *positional: Any, **options: Any) -> Any:
        block = _block_among([block for block in _open[:] if block.model is self.model] or self.last_closed)
        if block is None:
            return self.original(*positional, **options)
        block.has_served = True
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
            if (tokenizer := options.get("tokenizer") or block.tokenizer) is None:
                raise ConceptError("stop_strings needs the tokenizer. Pass it to generate as tokenizer=.")
            criteria = [*(options.get("stopping_criteria") or []), StopStringCriteria(tokenizer, stops)]
            options |= {"stop_strings": None, "stopping_criteria": StoppingCriteriaList(criteria)}
        return self.original(**options, custom_generate=block.strategy)

    def _setting(self, options: dict[str, Any], name: str) -> Any:
        if name in options:
            return options[name]
        given = getattr(options.get("generation_config"), name, None)
        return getattr(self.model.generation_config, name, None) if given is None else given


@contextmanager
def _opened(block: _Block) -> Iterator[None]:
    model = block.model
    with _lock:
        generate = model.generate if isinstance(model.generate, _GuidedGenerate) else _GuidedGenerate(model)
        if not _open:
            _carrier.install()
        _open.append(block)
        generate.install()
    try:
        yield
    finally:
        with _lock:
            generate.last_closed = [block]
            _open.remove(block)
            if all(other.model is not model for other in _open):
                generate.remove()
            if not _open:
                _carrier.remove()


@contextmanager
def _opened_again(blocks: list[_Block]) -> Iterator[None]:
    with ExitStack() as stack:
        for block in blocks:
            stack.enter_context(_opened(replace(block, thread=threading.get_ident(), origin=block, has_served=False)))
        yield


def _own_blocks() -> Opening | None:
    blocks = [block for block in _open[:] if block.thread == threading.get_ident()]
    return partial(_opened_again, blocks) if blocks else None


_open: list[_Block] = []  # oldest first
_carrier = Carrier(_own_blocks)


@contextmanager
def guided(
    model: Any,
    guide: Concepts,
    *,
    k: int = DEFAULT_K,
    rule: str | Rule = DEFAULT_RULE,
    strength: float = 1.0,
    trace: bool = False,
    hint: bool | str = True,
    fallback: str | None = None,
) -> Iterator[ConceptGuidedDecoding]:
    """Guide every `generate` call on `model` inside the block, and give the strategy, whose `trace` you can read.

    A call follows the innermost block of its own thread or, if that has none, the newest block of any thread. A
    thread, a pool's task or a pipeline's iterator that is started inside the block stays guided after it.
    """
    model = language_model(model)
    strategy = ConceptGuidedDecoding(
        guide, k=k, rule=rule, strength=strength, trace=trace, hint=hint, fallback=fallback
    )
    guidance = Guidance(guide, k, rule, strength)
    check_model(guidance.concepts, model)
    tokenizer = guidance.first and guidance.first.origin.identity.vocabulary.tokenizer
    with _opened(_Block(model, strategy, tokenizer, threading.get_ident())):
        yield strategy
