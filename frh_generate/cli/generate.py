"""`frh generate`: one prompt, continued with and without a concept."""

import json
import math
import secrets
from argparse import Namespace
from dataclasses import asdict
from typing import Any

from ..errors import check_chat, check_texts, whole_number
from ..io.columns import trimmed
from ..io.paths import looks_like_path
from ..io.writing import write_text
from ..steering.options import MAX_NEW_TOKENS
from .outputs import check_output
from .request import GuidanceArgs, check_decoding
from .terminal import note, show

_MEANINGS = {
    "unchanged": "The reply is the model's own.",
    "rewritten": "Guidance changed the reply.",
    "masked": "Guidance withheld a fact from the reply.",
    "cut": "Guidance ended the reply early.",
    "declined": "Guidance declined the request, or found no acceptable reply.",
}


def run(args: Namespace) -> None:
    request = GuidanceArgs(args)
    check_decoding(args)
    check_chat(args.chat, args.system, args.thinking)
    check_texts("prompt", args.prompt)
    if looks_like_path(args.prompt, most_words=1):
        note(f"The prompt is the text {args.prompt!r}. For a file of prompts, use `frh run`.")
    page = None if args.html is None else check_output(args.html)

    import torch

    from ..backends.hf.entry.strategy import CapturedDecoding
    from ..backends.hf.tuning.capture import Capture
    from ..space import ConceptSpace
    from ..steering.required import check_budget, lacking
    from .display import Printer, explain
    from .loading import load

    model, tokenizer = load(args)
    concept = request.build(ConceptSpace(model, tokenizer, languages=request.languages))
    traced = args.explain or page is not None
    capture = Capture() if args.capture else None
    guidance = {name: getattr(args, name) for name in ("k", "rule", "strength", "hint", "fallback")}
    outcomes: list[Any] = []
    strategy = CapturedDecoding(capture, concept, trace=traced, on_outcome=outcomes.append, **guidance)
    strategy.guidance.warn_if_nothing_is_banned()
    inputs = _inputs(args, model, tokenizer)
    options = _options(args, model, tokenizer, inputs["input_ids"].shape[1])
    seed = secrets.randbelow(10**6) if args.seed is None else args.seed
    if options["do_sample"] and args.seed is None and not args.json:
        note(f"Sampling with --seed {seed}")

    check_budget(concept, options["max_new_tokens"], args.strength)
    texts = {}
    for name, custom in (("plain", {}), ("guided", {"custom_generate": strategy})):
        if not args.json:
            show(f"\nGuided by {concept.name}:" if custom else "Plain:")
        printer = Printer(tokenizer, concept, "" if args.chat else trimmed(args.prompt), quiet=args.json)
        torch.manual_seed(seed)
        model.generate(**inputs, **options, **custom, streamer=printer)
        texts[name] = printer.text
    steps = strategy.trace[0] if strategy.trace else []
    (outcome,), lacked = outcomes, lacking(concept, texts["guided"])
    if not args.json:
        note(f"Outcome: {outcome.status}. {_MEANINGS[outcome.status]}")
    if concept.has_handling and outcome.rules and not args.json:
        note(f"Rules that acted or reported: {', '.join(outcome.rules)}.")
    if lacked and not args.json:
        note(f"The reply lacks {', '.join(lacked)}.")
    if args.json:
        result = {"prompt": args.prompt, "concept": concept.name, "words": concept.words, **texts}
        result |= {"outcome": outcome.status} | ({"rules": outcome.rules} if concept.has_handling else {})
        result |= {name: getattr(args, name) for name in ("model", "rule", "k", "strength")}
        result |= {"missing": lacked} if concept.required else {}
        result |= {"seed": seed if options["do_sample"] else None}
        trace = {"trace": [asdict(step, dict_factory=_finite) for step in steps]} if args.explain else {}
        show(json.dumps(result | trace, ensure_ascii=False))
    elif args.explain:
        explain(steps)
    if page and strategy.trace:
        write_text(page, strategy.trace.to_html())
        note(f"Wrote {page}")


def _inputs(args: Namespace, model: Any, tokenizer: Any) -> dict[str, Any]:
    from ..backends.hf.generation.prompting import encode_prompts, left_padded
    from ..backends.hf.model.prompt import Prompt

    inputs = left_padded(model, encode_prompts(tokenizer, [args.prompt], args.chat, args.system, args.thinking))
    Prompt(inputs["input_ids"], inputs["attention_mask"]).check(model)
    return inputs


def _options(args: Namespace, model: Any, tokenizer: Any, prompt_tokens: int) -> dict[str, Any]:
    from ..backends.hf.model.families import context_length

    count = args.max_new_tokens or (200 if args.chat else 40)
    if (context := context_length(model)) and count > (room := max(context - prompt_tokens, 1)):
        note(f"The text stops at the model's context of {context:,} tokens, so at most {room:,} are new.")
        count = room
    whole_number("--max-new-tokens", count, 1, MAX_NEW_TOKENS)  # some models have no context
    given = {name: getattr(args, name) for name in ("temperature", "top_k", "top_p", "min_p")}
    sampling = {name: value for name, value in given.items() if value is not None}
    samples = (args.sample or bool(sampling)) and args.temperature != 0
    pad = tokenizer.eos_token_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id
    options = {"max_new_tokens": count, "do_sample": samples, "pad_token_id": pad, "use_cache": True, "num_beams": 1}
    return options | sampling if samples else options


def _finite(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON has no infinity, which is how the paper's rules adjust a loser."""
    return {name: None if isinstance(value, float) and not math.isfinite(value) else value for name, value in fields}
