"""The tokens of "paper" and "authors" never change. fixed_tokens.json was written by the first release."""

import json
from pathlib import Path

import pytest

PROMPTS = ["I like", "Yesterday the old woman walked to the", "Name: Ann\nCity: Rome\nName: Bob\nCity:"]
CASES = {
    "a synset": lambda space: (space.concept("music"), 4, {}),
    "a difference": lambda space: (space.concept("woman - man"), 3, {"repetition_penalty": 1.2}),
    "avoided phrases": lambda space: (-space.from_words(["New York", "flat white", "咖啡"]), 8, {}),
    "an end token": lambda space: (space.concept("ocean"), 4, {"eos_token_id": 198}),
    "beams": lambda space: (space.concept("joy"), 2, {"num_beams": 2}),
}


def tokens(rig, entry, rule, case):
    concept, k, options = CASES[case](rig.space)
    return rig.generate(PROMPTS, 10, **rig.argument(entry, concept, rule=rule, k=k), **options)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("rule", "entry"), [("paper", "strategy"), ("authors", "strategy"), ("paper", "processor")])
def test_tokens_are_those_of_the_first_release(smol, entry, rule, case):
    recorded = json.loads(Path(__file__).with_name("fixed_tokens.json").read_text("utf-8"))
    assert tokens(smol, entry, rule, case) == recorded[f"{rule}, {case}"]
