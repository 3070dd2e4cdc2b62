"""`frh generate`: one prompt, continued with and without a concept."""

import json
import math
import secrets
import sys
from argparse import Namespace
from dataclasses import asdict
from typing import Any

from ..decoding.options import check_strength
from ..errors import ConceptError
from .request import Request


def run(args: Namespace) -> None:
    request = Request(args)
    check_strength(args.strength, args.rule)
    if not args.prompt.strip():
        raise ConceptError("The prompt is empty.")

    import torch

    from ..concepts.space import ConceptSpace
    from ..decoding.strategy import ConceptGuidedDecoding
    from .display import Printer, explain
    from .loading import load

    model, tokenizer = load(args)
    concept = request.build(ConceptSpace(model, tokenizer, languages=request.languages))
    strategy = ConceptGuidedDecoding(concept, k=args.k, rule=args.rule, strength=args.strength, trace=args.explain)
    inputs = _inputs(args, model, tokenizer)
    options = _options(args, model, tokenizer, inputs["input_ids"].shape[1])
    seed = secrets.randbelow(10**6) if args.seed is None else args.seed
    if options["do_sample"] and args.seed is None and not args.json:
        print(f"Sampling with --seed {seed}", file=sys.stderr)

    texts = {}
    for name, guidance in (("plain", {}), ("guided", {"custom_generate": strategy})):
        if not args.json:
            print(f"\nGuided by {concept.name}:" if guidance else "Plain:")
        printer = Printer(tokenizer, concept, "" if args.chat else args.prompt, quiet=args.json)
        torch.manual_seed(seed)
        model.generate(**inputs, **options, **guidance, streamer=printer)
        texts[name] = printer.text
    steps = strategy.trace[0] if strategy.trace else []
    if args.json:
        result = {"prompt": args.prompt, "concept": concept.name, "words": concept.words, **texts}
        result |= {name: getattr(args, name) for name in ("model", "rule", "k", "strength")}
        result |= {"seed": seed if options["do_sample"] else None}
        trace = {"trace": [asdict(step, dict_factory=_finite) for step in steps]} if args.explain else {}
        print(json.dumps(result | trace, ensure_ascii=False))
    elif args.explain:
        explain(steps)


def _inputs(args: Namespace, model: Any, tokenizer: Any) -> dict[str, Any]:
    from ..models.generation import input_device
    from ..models.prompt import Prompt

    text = args.prompt
    if args.chat:
        if not tokenizer.chat_template:
            raise ConceptError(f"{args.model} has no chat template. Drop --chat.")
        message = {"role": "user", "content": text}
        text = tokenizer.apply_chat_template([message], add_generation_prompt=True, tokenize=False)
    encoded = tokenizer(text, add_special_tokens=not args.chat, return_tensors="pt", verbose=False)
    ids = encoded.input_ids.to(input_device(model, encoded.input_ids))
    mask = ids.new_ones(ids.shape)
    Prompt(ids, mask).check(model)
    return {"input_ids": ids, "attention_mask": mask}


def _options(args: Namespace, model: Any, tokenizer: Any, prompt_tokens: int) -> dict[str, Any]:
    from ..models.families import position_limit

    count = args.max_new_tokens or (200 if args.chat else 40)
    if (limit := position_limit(model)) and prompt_tokens + count > limit + 1:
        raise ConceptError(
            f"The prompt has {prompt_tokens} tokens and the model's context is {limit}, so --max-new-tokens can be "
            f"at most {limit + 1 - prompt_tokens}."
        )
    given = {name: getattr(args, name) for name in ("temperature", "top_k", "top_p", "min_p")}
    sampling = {name: value for name, value in given.items() if value is not None}
    samples = (args.sample or bool(sampling)) and args.temperature != 0
    pad = tokenizer.eos_token_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id
    options = {"max_new_tokens": count, "do_sample": samples, "pad_token_id": pad, "use_cache": True, "num_beams": 1}
    return options | sampling if samples else options


def _finite(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON has no infinity, which is how the paper's rules adjust a loser."""
    return {name: None if isinstance(value, float) and not math.isfinite(value) else value for name, value in fields}
