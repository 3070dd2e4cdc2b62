"""The passes that the default rule takes, counted by the tokens that reach the model's first layer."""

import pytest
import torch

from frh_generate import ConceptGuidedDecoding

QUESTION = "Give me a tip for learning a language."
STEPS = 14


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


def test_both_lanes_share_the_prompt_and_each_pass(smol, passes):
    music = smol.space.concept("music")
    tokens, (hint, *steps) = passes(**smol.argument("strategy", music))
    assert hint == len(smol.tokenizer.encode(f" {music.hint}<|im_end|>\n<|im_start|>assistant\n"))
    assert steps == [2] * (STEPS - 1)

    processed, lengths = passes(**smol.argument("processor", music))
    assert processed == tokens
    assert max(lengths) <= hint + 1 and len(lengths) <= 2 * STEPS + 1  # it never reads the prompt again

    traced = ConceptGuidedDecoding(music, trace=True)
    assert passes(custom_generate=traced)[0] == tokens
    assert all(candidate.frame_score for step in traced.trace[0] for candidate in step.candidates)


def test_without_a_hint_there_is_no_pass_of_our_own(smol, passes, entry):
    tokens, lengths = passes(**smol.argument(entry, smol.space.concept("music"), hint=False))
    assert lengths == [1] * (STEPS - 1)
    assert "music" in smol.tokenizer.decode(tokens).lower()


def test_words_that_do_not_come_up_take_no_pass(smol, passes):
    plain = passes()
    assert passes(**smol.argument("strategy", -smol.space.concept("dog", family=False))) == plain
    assert passes(**smol.argument("processor", -smol.space.from_words(["zebra", "Kyoto"]))) == plain


def test_a_subject_that_does_not_come_up_takes_only_the_readers_few_passes(smol, passes):
    dog = -smol.space.concept("dog")
    smol.space.check("Calibrate.", dog)
    (plain, _), (tokens, lengths) = passes(), passes(**smol.argument("strategy", dog))
    assert tokens == plain and lengths.count(1) == STEPS - 1 and len(lengths) <= STEPS + 4


def test_taking_a_word_back_costs_only_the_passes_that_wrote_it(smol, passes):
    word = max(smol.tokenizer.decode(passes()[0][-8:]).split(), key=len).strip(".,")
    guide = -smol.space.from_words([word])
    tokens, lengths = passes(**smol.argument("strategy", guide))
    passes(custom_generate=(traced := ConceptGuidedDecoding(guide, trace=True)))
    taken = [smol.tokenizer.encode(own.text) for step in traced.trace[0] for own in step.taken_back]
    assert taken and word not in smol.tokenizer.decode(tokens).split()
    assert lengths == [1] * (STEPS - 1 + sum(len(own) - 1 for own in taken))


def test_a_phrase_is_taken_back_to_its_first_word(smol):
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
