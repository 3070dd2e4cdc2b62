"""The passes that the default rule takes, counted by the tokens that reach the model's first layer."""

import pytest
import torch

from frh_generate import ConceptGuidedDecoding
from frh_generate.lexicon import wordnet

QUESTION = "Give me a tip for learning a language."
STEPS = 24


@pytest.fixture
def passes(smol, watching_hooks):
    """Writes a reply, and gives its tokens, the prompt's length, and each pass's length."""
    chat = [{"role": "user", "content": QUESTION}]
    prompt = smol.tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)

    def write(**options):
        lengths = []
        with smol.model.model.layers[0].register_forward_pre_hook(lambda _, args: lengths.append(args[0].shape[1])):
            (tokens,) = smol.generate([prompt], STEPS, min_new_tokens=STEPS, **options)
        assert lengths[0] == len(smol.tokenizer.encode(prompt))
        return tokens, lengths[1:]

    return write


def test_both_branches_share_the_prompt_and_each_pass(smol, passes):
    music = smol.space.concept("music")
    tokens, (hint, *steps) = passes(**smol.argument("strategy", music))
    assert hint == len(smol.tokenizer.encode(f" {music.hint}<|im_end|>\n<|im_start|>assistant\n"))
    assert len(steps) <= STEPS and set(steps) == {2, 8}
    assert steps.count(2) > steps.count(8)

    processed, lengths = passes(**smol.argument("processor", music))
    assert processed == tokens
    assert max(lengths) == hint and len(lengths) <= 2 * STEPS + 1  # it never reads the prompt again

    traced = ConceptGuidedDecoding(music, trace=True)
    assert passes(custom_generate=traced)[0] == tokens
    assert all(candidate.frame_score for step in traced.trace[0] for candidate in step.candidates)


def test_one_candidate_and_no_hint_take_no_pass_of_their_own(smol, passes, entry):
    guide = smol.space.concept("music - language")
    tokens, lengths = passes(**smol.argument(entry, guide, k=1, hint=False))
    assert lengths == [1] * (STEPS - 1)
    assert "music" in smol.tokenizer.decode(tokens).lower()


def test_a_family_that_does_not_come_up_is_seldom_looked_for(smol, passes):
    (plain, own), (tokens, lengths) = passes(), passes(**smol.argument("processor", -smol.space.concept("dog")))
    assert tokens == plain
    assert len(lengths) - len(own) <= STEPS / 6


def test_greedy_decoding_checks_only_its_best_token_against_a_long_list(smol, passes):
    nouns = sorted({word for name in wordnet.all_synsets() if ".n." in name for word in wordnet.lemmas(name)})
    plain = passes()[0]
    guide = -smol.space.from_words([*nouns[::200], max(smol.tokenizer.decode(plain[-8:]).split(), key=len)])
    tokens, lengths = passes(**smol.argument("strategy", guide))
    checked, all_lengths = passes(**smol.argument("strategy", guide), output_scores=True)
    assert tokens == checked != plain
    assert sum(lengths) < 0.8 * sum(all_lengths)


def test_a_function_word_that_begins_ones_own_phrase_is_still_looked_at(smol):
    guide = -smol.space.concept("dog") - smol.space.from_words(["the door"])
    plain, guided = (
        smol.generate(["She turned the key and opened"], 2, **o)[0] for o in ({}, smol.argument("strategy", guide))
    )
    assert smol.tokenizer.decode(plain) == " the door"
    assert guided[0] != plain[0]


def test_sampling_is_untouched_until_the_avoided_subject_comes_up(smol, passes):
    replies = []
    for options in ({}, smol.argument("strategy", -smol.space.from_words(["zebra"]))):
        torch.manual_seed(0)
        replies.append(passes(do_sample=True, **options)[0])
    assert replies[0] == replies[1]
