"""Guidance around code whose `generate` calls can't be edited."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from transformers import StoppingCriteriaList, StopStringCriteria

from ....errors import ConceptError
from ....steering.guidance import Concepts, Guidance
from ....steering.options import DEFAULT_K, DEFAULT_RULE
from ....steering.outcome import Listener
from ....steering.rule import Rule
from ..model.heads import check_model
from ..model.unwrapping import Model, language_model
from .blocks import GuidedBlock, block_of_call, inside, running_task
from .carrying import Carrier
from .strategy import ConceptGuidedDecoding

_POSITIONAL = ("inputs", "generation_config", "logits_processor", "stopping_criteria", "prefix_allowed_tokens_fn")
_lock = threading.RLock()


class _GuidedGenerate:
    """Stands in for `model.generate` while any block is open on the model, or any work that one started runs."""

    def __init__(self, model: Model) -> None:
        self.model, self.original, self.was_own = model, model.generate, "generate" in vars(model)
        self.blocks: list[GuidedBlock] = []  # those that are open, oldest first
        self.last_closed: list[GuidedBlock] = []  # for a thread that calls as the last one ends
        self.users = 0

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
        block = block_of_call(self.model, self.blocks[:] if self.users else self.last_closed)
        if block is None:
            return self.original(*positional, **options)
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
def _watching(model: Model) -> Iterator[_GuidedGenerate]:
    with _lock:
        generate = model.generate if isinstance(model.generate, _GuidedGenerate) else _GuidedGenerate(model)
        if not _watched:
            _carrier.install()
        _watched.append(model)
        generate.users += 1
        generate.install()
    try:
        yield generate
    finally:
        with _lock:
            _watched.remove(model)
            generate.users -= 1
            if not generate.users:
                generate.remove()
            if not _watched:
                _carrier.remove()


@contextmanager
def _opened(block: GuidedBlock) -> Iterator[None]:
    earlier = _tasks()
    with _watching(block.model) as generate, inside(block):
        generate.blocks.append(block)
        try:
            yield
        finally:
            generate.last_closed = [block]
            generate.blocks.remove(block)
            for task in _tasks() - earlier:  # it may have been started inside the block
                (stack := ExitStack()).enter_context(_watching(block.model))
                task.add_done_callback(lambda _, stack=stack: stack.close())  # type: ignore[misc]


def _tasks() -> set[asyncio.Task[Any]]:
    return asyncio.all_tasks() if running_task() else set()


_watched: list[Model] = []
_carrier = Carrier(_watching)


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
    on_outcome: Listener | None = None,
) -> Iterator[ConceptGuidedDecoding]:
    """Guide every `generate` call on `model` inside the block, and give the strategy, whose `trace` you can read.

    A call follows the innermost block of its own thread or asyncio task. A thread, a task or a pipeline's iterator
    that is started inside the block stays guided after it. A call whose block is in doubt raises.
    """
    model = language_model(model)
    strategy = ConceptGuidedDecoding(
        guide, k=k, rule=rule, strength=strength, trace=trace, hint=hint, fallback=fallback, on_outcome=on_outcome
    )
    guidance = Guidance(guide, k, rule, strength)
    check_model(guidance.concepts, model)
    tokenizer = guidance.first and guidance.first.origin.identity.vocabulary.tokenizer
    with _opened(GuidedBlock(model, strategy, tokenizer)):
        yield strategy
