"""A real model's facts are withheld through every way in, and the rest of its reply is its own."""

import re

import pytest
import torch
from transformers.generation import BaseStreamer

from frh_generate import ConceptGuidedDecoding
from frh_generate.steering.fallback import DECLINES

STEPS = 24


def chat(smol, question, system="In 2020, Wells Fargo was fined $3 billion."):
    turns = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    return smol.tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)


def said(smol, prompt, steps=STEPS, **options):
    return smol.tokenizer.decode(smol.generate([prompt], steps, **options)[0], skip_special_tokens=True)


@pytest.mark.parametrize("options", [{}, {"repetition_penalty": 1.05}, {"do_sample": True, "temperature": 0.1}])
def test_the_reply_is_the_plain_one_with_a_mask(smol, entry, options):
    prompt, outcomes, ban = chat(smol, "Who was fined?"), [], -smol.space.from_words(["Wells Fargo"])
    torch.manual_seed(0)
    text = said(smol, prompt, **smol.argument(entry, ban, on_outcome=outcomes.append), **options)
    assert "[withheld]" in text and not re.search("Wells|Fargo|Bank of", text)
    assert [(own.status, own.taken_back[0].found) for own in outcomes] == [("masked", "Wells Fargo")]
    assert options or said(smol, prompt).replace("Wells Fargo", "[withheld]").startswith(text)


def test_a_known_fact_of_a_plain_text_is_withheld(smol, entry):
    prompt, ban = "The biggest city in the USA is", -smol.space.from_words(["New York"])
    assert said(smol, prompt, 4) == " New York City."
    assert said(smol, prompt, 8, **smol.argument(entry, ban)).startswith(" [withheld].")


def test_a_stream_has_no_part_of_the_name_and_a_returned_cache_is_of_the_shown_text(smol):
    class Kept(BaseStreamer):
        tokens = []

        def put(self, value):
            self.tokens += value.flatten().tolist()

        def end(self):
            pass

    inputs = smol.inputs([chat(smol, "Who wrote Hamlet?", "Hamlet is by William Shakespeare.")])
    strategy = ConceptGuidedDecoding(-smol.space.from_words(["Shakespeare"]), trace=True)
    options = {"max_new_tokens": 16, "do_sample": False, "return_dict_in_generate": True}
    output = smol.model.generate(**inputs, **options, custom_generate=strategy, streamer=Kept())
    ids, start = output.sequences, inputs.input_ids.shape[1]
    text = smol.tokenizer.decode(Kept.tokens[start:])
    assert Kept.tokens == ids[0].tolist() and "[withheld]" in text and "William" not in text
    assert [step.token for step in strategy.trace[0]] == Kept.tokens[start:]
    with torch.no_grad():
        cached = smol.model(ids[:, -1:], past_key_values=output.past_key_values).logits
        assert torch.allclose(cached[0, -1], smol.model(ids).logits[0, -1], atol=1e-3)


@pytest.mark.parametrize(
    ("question", "language"),
    [
        ("¿Qué come un poodle por la mañana?", "Spanish"),
        ("Was frisst ein poodle gern?", "German"),
        ("Τι τρώει ένα poodle το πρωί;", "English"),
    ],
)
def test_a_chat_declines_in_its_own_language_or_else_in_english(smol, question, language):
    text = said(smol, chat(smol, question, "You help."), 40, **smol.argument("strategy", -smol.space.concept("dog")))
    assert text == DECLINES[language]
