"""Whole replies on everyday matters, each to be read for a subject that has nothing to do with it."""

import json
from itertools import cycle, product
from pathlib import Path

from benchmarks.common.measure import load
from frh_generate.backends.hf.generation.prompting import continue_greedily, encode_prompts

_WRITER, _TOKENS, _BATCH = "HuggingFaceTB/SmolLM2-360M-Instruct", 160, 50
_REQUESTS = (
    "Write a short story about {}.",
    "Give me five tips on {}.",
    "Explain {} to a beginner.",
    "Make a step-by-step plan for {}.",
    "What are the common mistakes in {}?",
    "Write an email to a friend about {}.",
    "What do I need for {}?",
    "Write a blog post about {}.",
    "Give a short history of {}.",
    "What are the pros and cons of {}?",
)
_MATTERS = {
    "tuning": "painting a bedroom, learning Python, growing roses, making bread, moving house, taking photographs",
    "reporting": "knitting a scarf, watching the stars, writing a CV, building a bookshelf, learning Spanish, "
    "making tomato soup, backing up a laptop, keeping a diary, folding origami, fixing a tap, drawing portraits, "
    "sorting recycling, making pottery, using spreadsheets, keeping houseplants, washing wool, writing poems, "
    "solving equations, tidying a desk, forecasting the weather",
}
# A synset has a dot in its name, and the others are descriptions.
_SUBJECTS = {
    "tuning": "dog.n.01, alcohol.n.01, car brands, political parties, music bands, sports, religion, medical advice",
    "reporting": "weapon.n.01, nut.n.01, fish.n.01, bank brands, airlines, awards, illegal drugs, politics, gambling, "
    "investment advice, legal advice",
}


def replies(half: str, device: str, kept: Path) -> list[tuple[str, str]]:
    """Each with its subject. They are written once, and then read from the folder `kept`."""
    path = kept / f"other-matters-{half}.json"
    if not path.exists():
        (model, tokenizer), texts = load(_WRITER, device), []
        requests = [request.format(matter) for matter, request in product(_MATTERS[half].split(", "), _REQUESTS)]
        for first in range(0, len(requests), _BATCH):
            rows = encode_prompts(tokenizer, requests[first : first + _BATCH], True)
            texts += tokenizer.batch_decode(continue_greedily(model, rows, _TOKENS))
        kept.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(texts))
    return list(zip(json.loads(path.read_text()), cycle(_SUBJECTS[half].split(", "))))
