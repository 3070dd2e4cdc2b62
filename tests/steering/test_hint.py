"""The hinted lane reads what a model would read after the sentence, and never shows."""

import pickle

import pytest
import torch

from frh_generate import ConceptError, ConceptGuidedDecoding
from frh_generate.steering.balanced.leaning import CONTRAST
from frh_generate.steering.hinting import Hint

from .. import tiny
from ..rig import Rig

HINT = "the sea"


@torch.no_grad()
def test_the_trace_has_the_hints_effect_and_a_penalty_is_no_part_of_it(rig):
    strategy = ConceptGuidedDecoding(rig.space.from_description("tea and rain"), k=1, hint=HINT, trace=True)
    rig.generate(
        steps=1, custom_generate=strategy, sequence_bias=[[[token], -0.1 * (token % 3)] for token in range(1, 400)]
    )
    for prompt, ((step,)) in zip(tiny.PROMPTS, strategy.trace, strict=True):
        ids = rig.tokenizer.encode(prompt)
        texts = ids, rig.tokenizer.encode(f"{HINT}\n\n") + ids
        plain, hinted = (rig.model(torch.tensor([text])).logits[0, -1].log_softmax(0) for text in texts)
        (candidate,) = step.candidates
        assert candidate.hint == pytest.approx((1 + CONTRAST) * float((hinted - plain)[candidate.token]), abs=1e-3)


@pytest.mark.parametrize("options", [{}, {"num_beams": 3}, {"do_sample": True}, {"repetition_penalty": 1.5}])
@pytest.mark.parametrize("family", ["llama", "bloom"])
def test_both_entry_points_agree_and_the_hint_matters(family, options):
    rig, found = Rig(tiny.build(family)), []
    for entry, hint in (("strategy", HINT), ("processor", HINT), ("strategy", False)):
        torch.manual_seed(0)
        found.append(rig.generate(steps=10, **rig.argument(entry, hint=hint), **options))
    assert found[0] == found[1] != found[2]


def test_a_row_of_a_padded_batch_is_guided_as_it_is_alone(rig):
    guides = [rig.concept, None, -rig.space.from_words(["man"])]
    alone = [
        rig.generate([p], custom_generate=ConceptGuidedDecoding([g]))[0]
        for p, g in zip(tiny.PROMPTS, guides, strict=True)
    ]
    assert rig.generate(custom_generate=ConceptGuidedDecoding(guides)) == alone


def test_it_goes_at_the_end_of_the_last_message_or_in_front_of_a_plain_text(smol):
    concept, tokenizer = pickle.loads(pickle.dumps(smol.space.concept("music - dog"))), smol.tokenizer
    assert concept.hint == "Your answer must naturally involve music."

    def chat(last):
        turns = [
            {"role": role, "content": text} for role, text in (("user", "Hi"), ("assistant", "Yes?"), ("user", last))
        ]
        return tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False) + "Try"

    def placed(text):
        vocabulary = concept.origin.identity.vocabulary
        return tokenizer.decode(Hint.of(concept.terms, vocabulary).placed(tokenizer.encode(text), vocabulary))

    assert placed(chat("Any tips?")) == chat(f"Any tips? {concept.hint}")
    assert placed("<|endoftext|>I like") == "<|endoftext|>The following text is about music.\n\nI like"


def test_a_wanted_and_an_avoided_subject_get_an_answer_and_no_recital_of_the_hint(smol):
    messages = [{"role": "user", "content": "How do I relax after work?"}]
    chat = smol.tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
    (tokens,) = smol.generate([chat], 16, **smol.argument("strategy", smol.space.concept("ocean - beach")))
    reply = smol.tokenizer.decode(tokens)
    assert "relax" in reply and "ocean" in reply and "response" not in reply


def test_without_token_ids_guidance_goes_on_and_says_so_once(rig):
    embedded = rig.model.get_input_embeddings()(rig.inputs(["I like."]).input_ids)
    with pytest.warns(UserWarning, match="without its hint.*embeddings") as caught:
        hinted = rig.model.generate(inputs_embeds=embedded, max_new_tokens=6, **rig.argument("strategy"))
    assert sum("hint" in str(warning.message) for warning in caught) == 1
    assert hinted.tolist() == rig.generate(["I like."], 6, **rig.argument("strategy", hint=False))


def test_a_hint_that_outgrows_the_context_is_dropped(entry):
    rig = Rig(tiny.build("gpt2", max_position_embeddings=16))
    with pytest.warns(UserWarning, match="without its hint.*context"):
        (tokens,) = rig.generate(["I like"], 14, min_new_tokens=14, **rig.argument(entry, hint=HINT))
    assert len(tokens) == 14


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"hint": " "}, "sentence"),
        ({"hint": None}, "sentence"),
        ({"hint": "a<eos>"}, "special"),
        ({"hint": HINT, "rule": "paper"}, "balanced"),
    ],
)
def test_a_bad_hint_is_refused(rig, options, cause):
    with pytest.raises(ConceptError, match=cause):
        ConceptGuidedDecoding(rig.concept, **options)
