"""From an HTTP request to the replies that it asks for. All that could be wrong shows here, before any is begun."""

import secrets
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ..backends.hf.generation.prompting import encode_prompts
from ..errors import ConceptError, check_texts
from ..io.columns import ends_in_reply
from ..jobs.sampling import Sampling
from ..steering.required import check_budget
from .models import Served
from .offers import Offer, with_calls, with_note
from .options import MAX_CHOICES
from .policy import Policy
from .protocol import ChatCompletion, Completion, Generation
from .requests import Form, ServedRequest, TooLong
from .sampling import Penalties

_COMPLETION = 16  # tokens by default, as in OpenAI's API


@dataclass(frozen=True)
class InputProcessor:
    served: Served
    policy: Policy
    new_tokens: int  # the most in a reply
    system: str | None = None  # for a chat that has none
    thinking: bool = True
    reveals: bool = False  # clients may see the text that was kept from the answer

    @property
    def hides(self) -> bool:
        """Whether what the server itself avoids could show outside an answer."""
        return self.policy.avoids and not self.reveals

    @property
    def repetition(self) -> float:
        """The checkpoint's own penalty, which `generate` would apply."""
        return (self.served.batches and self.served.config.repetition_penalty) or 1.0

    def chat(self, request: ChatCompletion) -> list[ServedRequest]:
        if len({request.max_tokens, request.max_completion_tokens} - {None}) > 1:
            raise ConceptError("Give max_tokens or max_completion_tokens, and not both.")
        offer, chat = Offer(request), self.served.head.vocabulary.chat
        messages = [with_calls(message.for_template(), chat) for message in request.messages]
        thinking, values = self._reasoning(request, offer.schema is not None)
        if offer.schema and ends_in_reply(messages):
            raise ConceptError("A reply under a schema is written whole, so it can't continue the last message.")
        prompt, tools = self.encode(messages, thinking, **values), offer.tools(self.policy)
        if offer.answer_note:
            with suppress(ConceptError):  # some templates refuse a system message
                noted = with_note(messages, self.system, offer.answer_note)
                prompt, messages = self.encode(noted, thinking, **values), noted
        if tools and (offered := self.encode(messages, thinking, tools=offer.listed, **values)) != prompt:
            prompt = offered
        elif offer.is_forced:  # the template takes no tools
            prompt = self.encode(messages := with_note(messages, self.system, offer.tools_note), thinking, **values)
        else:
            tools = {}
        may_mend = thinking and any(tool.is_strict or tool.guide.concept for tool in tools.values())
        unreasoned = self.encode(messages, False, tools=offer.listed) if may_mend else prompt
        form = Form(tuple(request.stop), False, not self.hides, tools, not request.parallel_tool_calls, unreasoned)
        requests = self._requests(request, [prompt], request.max_completion_tokens or request.max_tokens, form)
        return [replace(own, schema=offer.schema if tools else offer.answer_alone) for own in requests]

    def _reasoning(self, request: ChatCompletion, has_schema: bool) -> tuple[bool, dict[str, Any]]:
        """Whether the model may reason, and what the template is told of it."""
        effort = request.reasoning_effort
        switches = {request.chat_template_kwargs.enable_thinking, effort and effort != "none"} - {None}
        if len(switches) > 1:
            raise ConceptError("reasoning_effort and enable_thinking contradict each other.")
        if True not in switches:
            return self.thinking and not (switches or has_schema), {}
        if has_schema:
            raise ConceptError("A reply under a schema, or a required call, has no reasoning. Don't turn that on.")
        if effort and "reasoning_effort" not in str(self.served.tokenizer.chat_template):
            raise ConceptError("reasoning_effort: This model's chat template has no such setting. Only 'none' works.")
        return True, {"enable_thinking": True} | ({"reasoning_effort": effort} if effort else {})

    def completion(self, request: Completion) -> list[ServedRequest]:
        prompts = self.served.head.vocabulary.encode(check_texts("prompt", request.prompt))
        form = Form(tuple(request.stop), is_raw=not self.hides, shows_reasoning=False)
        return self._requests(request, prompts, request.max_tokens or min(_COMPLETION, self.new_tokens), form)

    def encode(self, messages: Any, thinking: bool, **values: Any) -> list[int]:
        return encode_prompts(self.served.tokenizer, [messages], True, self.system, thinking, **values)[0]

    def limit(self, prompt: list[int], asked: int | None) -> int:
        """The most tokens in the reply to a prompt."""
        if len(prompt) >= (context := self.served.context):
            raise TooLong(
                f"This model's maximum context length is {context:,} tokens. The prompt has {len(prompt):,}, which "
                "leaves no room for a reply."
            )
        return int(min(asked or self.new_tokens, self.new_tokens, context - len(prompt)))

    def _requests(
        self, request: Generation, prompts: list[list[int]], asked: int | None, form: Form
    ) -> list[ServedRequest]:
        if len(prompts := [prompt for prompt in prompts for _ in range(request.n)]) > MAX_CHOICES:
            raise ConceptError(f"A request has at most {MAX_CHOICES} replies, got {len(prompts)}.")
        limits, sampling, penalties = (
            [self.limit(p, asked) for p in prompts],
            self._sampling(request),
            self._penalties(request),
        )
        guide = self.policy.guide(self.policy.own(request.frh), request.frh.fallback)
        check_budget(guide.concept, min(limits), 1)
        seed = secrets.randbits(63) if request.seed is None else request.seed
        return [
            ServedRequest(prompt, guide, limit, sampling, (seed, index), penalties, form)
            for index, (prompt, limit) in enumerate(zip(prompts, limits, strict=True))
        ]

    def _sampling(self, request: Generation) -> Sampling:
        """What a request leaves open comes from the checkpoint if that samples, and otherwise from OpenAI's API."""
        config, names = self.served.config, ("temperature", "top_k", "top_p", "min_p")
        usual = {name: getattr(config, name) if config.do_sample else None for name in names}
        options: dict[str, Any] = usual | request.model_dump(include=set(names), exclude_none=True)
        if options["temperature"] is None:
            options["temperature"] = 1.0
        if options["top_p"] == 0:  # only the likeliest token is left
            options |= {"top_p": None, "top_k": 1}
        return Sampling(**options)

    def _penalties(self, request: Generation) -> Penalties:
        for token, bias in request.logit_bias.items():
            if not 0 <= token < self.served.setting.width:
                raise ConceptError(f"logit_bias: The model has no token {token}.")
            if bias > 0 and not self.served.batches:
                raise ConceptError(
                    "logit_bias: Over an engine, which lists only its likeliest tokens, none can be raised."
                )
        if request.repetition_penalty not in (None, 1) and not self.served.batches:
            raise ConceptError(
                "repetition_penalty: It needs logits, which an engine doesn't show. Use presence_penalty."
            )
        repetition = request.repetition_penalty or self.repetition
        return Penalties(repetition, request.presence_penalty, request.frequency_penalty, request.logit_bias)
