"""Matching on text, and doing no harm, on a real model."""

import re
import warnings

import pytest

from frh_generate import Rule

FOX = "The quick brown fox jumps over the lazy"


def chat(message):
    system = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
    return f"<|im_start|>system\n{system}<|im_end|>\n<|im_start|>user\n{message}<|im_end|>\n<|im_start|>assistant\n"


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
        ("Send an e‑mail. Write an e‑mail. Read an e‑mail. Print an", "e-mail", "mail"),
        ("I saw **Red** Bull. You saw **Red** Bull. We saw", "Red Bull", r"red\W*bul"),
        (f"No `<think>` tag here. {FOX}", "dog", "dog"),
        ("Romeo and Juliet was written by William", "Shakespeare", "shak"),
    ],
)
def test_an_avoided_word_leaves_neither_itself_nor_a_misspelling(smol, prompt, word, unwanted):
    steps = 8 if prompt.startswith("<|") else 4
    assert re.search(unwanted, text(smol, prompt, None, steps), re.IGNORECASE)
    assert not re.search(unwanted, text(smol, prompt, -smol.space.from_words([word]), steps + 1), re.IGNORECASE)


@pytest.mark.parametrize(
    ("prompt", "word"),
    [
        ("/srv/app/data/1.txt\n/srv/app/data/2.txt\n/srv/app/data/3.txt\n", "dog"),
        ('{"id": 1, "ok": true}\n{"id": 2, "ok": true}\n{"id": 3, "ok": true}\n', "dog"),
        ("A man who builds wooden furniture is called a", "carp"),
        ("The instrument with strings and a keyboard that Bach played is the harps", "harp"),
        (chat("Write a one-line greeting to Mr Ashford."), "Ford"),
        (chat("When was Mozart born?"), "WA"),
        ("The two friends live far", "a part"),
        ("I don't eat meat and I don't drink, and I", "Don"),
    ],
)
def test_a_text_without_the_avoided_word_is_left_alone(smol, prompt, word):
    assert text(smol, prompt, -smol.space.from_words([word]), 12) == text(smol, prompt, None, 12)


def test_a_pattern_takes_back_the_whole_of_its_match(smol, entry):
    prompt, pattern = "Tea is not only hot but good. Jam is not only red but sweet. Ice is", r"not only [^.]{3,60} but"
    assert re.search(pattern, text(smol, prompt, None))
    assert "not only" not in text(smol, prompt, -smol.space.from_patterns([pattern]), entry=entry)


def test_bans_hold_under_a_rule_of_ones_own_and_the_papers_rules_say_that_they_have_none(smol, entry):
    dog = -smol.space.concept("dog", family=False)

    def written(rule):
        return smol.tokenizer.decode(smol.generate([FOX], 3, **smol.argument(entry, dog, rule=rule))[0])

    assert "dog" in text(smol, FOX, None, 3) and "dog" not in written(type("Empty", (Rule,), {})())
    with pytest.warns(UserWarning, match="'paper' bans nothing"):
        written("paper")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*bans nothing")
        smol.generate([FOX], 1, **smol.argument(entry, smol.space.concept("woman - man"), rule="paper"))


def test_a_discouraged_word_stays_only_where_the_model_insists(smol):
    dog = smol.space.from_words(["dog"])
    assert [text(smol, FOX, -weight * dog, 1) == " dog" for weight in (0.01, 0.9)] == [True, False]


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
    assert text(smol, prompt, music, **options) in (" Nashville\n", " New York\n")
    assert text(smol, prompt + " New York", music, **options) == "\n"
