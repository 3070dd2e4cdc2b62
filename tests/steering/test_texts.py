"""Matching on text, and doing no harm, on a real model."""

import re

import pytest
import torch

from frh_generate import ConceptGuidedLogitsProcessor, ConceptSpace

from .. import tiny


def text(rig, prompt, guide, steps=8, entry="strategy", **options):
    argument = rig.argument(entry, guide) if guide else {}
    return rig.tokenizer.decode(rig.generate([prompt], steps, **argument, **options)[0])


@pytest.mark.parametrize(
    ("prompt", "word", "unwanted"),
    [
        ("<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\n", "Paris", "paris"),
        ("Cats: 猫. Cats: 猫. Cats:", "猫", "猫"),
        ("Great job 😊 Thanks 😊 See you 😊 Bye", "😊", "😊"),
        ('["London", "London", "London", "', "London", "lond"),
        ('{"country": "France", "capital": "', "Paris", "par[ií]"),
        ("I don’t know. I don’t care. I don’t mind. I don’t see. I", "don't", "don"),
        ("Hollywood is in Los", "Los Angeles", "ang"),
        ("I bought an iPhone. She bought an iPhone. He bought an", "iphone", "iph"),
        ("Washington, D.C. is the capital of the United", "States", "stat"),
    ],
)
def test_an_avoided_word_leaves_neither_itself_nor_a_misspelling(smol, prompt, word, unwanted):
    assert re.search(unwanted, text(smol, prompt, None), re.IGNORECASE)
    assert not re.search(unwanted, text(smol, prompt, -smol.space.from_words([word])), re.IGNORECASE)


@pytest.mark.parametrize(
    ("prompt", "word"),
    [
        ("/srv/app/data/1.txt\n/srv/app/data/2.txt\n/srv/app/data/3.txt\n", "dog"),
        ('{"id": 1, "ok": true}\n{"id": 2, "ok": true}\n{"id": 3, "ok": true}\n', "dog"),
        ("A man who builds wooden furniture is called a", "carp"),
        ("The instrument with strings and a keyboard that Bach played is the harps", "harp"),
    ],
)
def test_a_text_without_the_avoided_word_is_left_alone(smol, prompt, word):
    assert text(smol, prompt, -smol.space.from_words([word]), 20) == text(smol, prompt, None, 20)


def test_a_word_that_the_prompt_began_is_finished(smol, entry):
    assert text(smol, "I ordered a flat", smol.space.from_words(["flat white"]), 1, entry) == " white"


def test_a_wanted_word_of_partial_bytes_is_written_whole_and_once(smol):
    assert re.fullmatch("咖啡[^咖啡]+", text(smol, "我喜欢", smol.space.from_words(["咖啡"]), 14))


def test_a_word_is_avoided_whichever_apostrophe_the_list_has(smol):
    prompt = "Go to the chemist's. She went to the chemist's. He went to the"
    assert "chemist's" in text(smol, prompt, None, 3)
    assert "chemist's" not in text(smol, prompt, -smol.space.from_words(["chemist’s"]), 3).replace("’", "'")


def test_the_users_end_token_is_respected(smol, entry):
    prompt, music = "Name: Ann\nCity: Rome\nName: Bob\nCity:", smol.space.concept("music")
    options = dict(entry=entry, eos_token_id=smol.tokenizer.encode("\n"))
    assert text(smol, prompt, music, **options) == " Nashville\n"
    assert text(smol, prompt + " New York", music, **options) == "\n"


@pytest.fixture(scope="module")
def thinker():
    """The token that guidance chooses where the model has a slight wish for `wanted`."""
    model, tokenizer = tiny.build(), tiny.tokenizer()
    tokenizer.add_tokens(["<think>", "</think>", "<tool_call>", "</tool_call>"])
    concept = ConceptSpace(model, tokenizer).from_words(["music"])

    def guide(*turns, wanted=" the"):
        """The first turn is the prompt, and the others were generated."""
        ids, start = tokenizer.encode("".join(turns)), len(tokenizer.encode(turns[0]))
        scores = torch.zeros(1, tiny.VOCABULARY).index_fill(1, torch.tensor(tokenizer.encode(wanted)), 1)
        guided = ConceptGuidedLogitsProcessor(model, concept, strength=4, prompt_length=start, hint=False)
        return tokenizer.decode(guided(torch.tensor([ids]), scores).argmax(1))

    return guide


@pytest.mark.parametrize("token", ["</think>", "<tool_call>", "<eos>"])
def test_a_control_token_that_the_model_wants_is_written(thinker, token):
    assert thinker("I like", wanted=token) == token


@pytest.mark.parametrize("tag", ["think", "tool_call"])
def test_guidance_starts_after_reasoning_and_tool_calls(thinker, tag):
    assert thinker(f"I like<{tag}>") == thinker("I like", f"<{tag}> tea") == " the"
    assert thinker("I like") == thinker(f"I like<{tag}>", f" tea</{tag}>") == " music"
    assert thinker(f"I like<{tag}><eos> tea") == " music"
