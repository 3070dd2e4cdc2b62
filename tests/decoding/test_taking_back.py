"""Bans, patterns and the fallback, through every way in and with each option of `generate`."""

import gc
import re
import weakref

import pytest
import torch
from transformers import LogitsProcessor, StoppingCriteria, StopStringCriteria
from transformers.generation import BaseStreamer

from frh_generate import ConceptError, ConceptGuidedDecoding, ConceptGuidedLogitsProcessor, guided, lookahead_path
from frh_generate.backends.hf.model.heads import head_for
from frh_generate.steering.text import HELD

from .. import tiny
from ..rig import Rig, all_but
from ..steering.made_up import search

STEPS = 16
WORDS = ["dog", "the", "tea", "music", "sea", "old dog", "like", "a", "and", "ocean", "woman", "flat white", "in"]
PATTERN = r"[a-h]\W|[^\0-\x7f]{3}|[0-9][^a-z]|(\S)\1"
SORRY = "No song today."


def avoided(rig):
    return -rig.space.from_words(WORDS) - rig.space.from_patterns([PATTERN])


def offences(rig, rows):
    """By Python's `re` alone. The prompts end in a full stop, so no word begins in one."""
    words = "|".join(WORDS)
    texts = rig.tokenizer.batch_decode(rows, skip_special_tokens=True)
    return [
        found for text in texts for found in re.finditer(rf"(?i)(?<![^\W\d_])(?:{words})(?![^\W\d_])|{PATTERN}", text)
    ]


def generate(rig, **options):
    torch.manual_seed(3)
    return rig.generate([f"{prompt}." for prompt in tiny.PROMPTS], STEPS, **options)


@pytest.mark.parametrize("family", ["llama", "gemma3", "gpt2", "phi3_longrope", "bloom", "qwen3_5", "mamba"])
def test_every_way_in_writes_the_same_clean_tokens_whatever_the_batch(family):
    rig = Rig(tiny.build(family, **({"original_max_position_embeddings": 64} if "longrope" in family else {})))
    tokens = generate(rig, **rig.argument("strategy", avoided(rig)))
    assert offences(rig, generate(rig)) and not offences(rig, tokens)
    assert generate(rig, **rig.argument("processor", avoided(rig))) == tokens
    with guided(rig.model, avoided(rig)):
        assert [rig.generate([f"{prompt}."], STEPS)[0] for prompt in tiny.PROMPTS] == tokens


def test_a_stop_string_leaves_no_banned_word(smol, entry):
    ids = smol.tokenizer.encode("He is a") + (word := smol.tokenizer.encode(" car") + smol.tokenizer.encode("p"))
    ids += smol.tokenizer.encode("enter")
    options = {"sequence_bias": [[ids[n : n + 2], 100.0] for n in range(2, len(ids) - 1)], "steps": 3}
    options |= smol.argument(entry, -smol.space.from_words(["carp"]))
    assert smol.generate(["He is a"], **options) == [ids[3:]]
    (stopped,) = smol.generate(["He is a"], stopping_criteria=[StopStringCriteria(smol.tokenizer, ["p"])], **options)
    assert stopped != word and not re.search(r"\bcarp\b", smol.tokenizer.decode(stopped))


def test_a_stop_string_that_ends_nothing_hides_no_phrase(smol, entry):
    class Idle(StopStringCriteria):
        def __call__(self, input_ids, scores, **_):
            return torch.zeros(len(input_ids), dtype=torch.bool)

    ids = smol.tokenizer.encode("I would like a flat white now")
    options = {"sequence_bias": [[ids[n : n + 2], 100.0] for n in range(3, len(ids) - 1)], "steps": 3}
    options["stopping_criteria"] = [Idle(smol.tokenizer, ["flat"])]
    for guide, is_there in (({}, True), (smol.argument(entry, -smol.space.from_words(["flat white"])), False)):
        assert (
            "flat white" in smol.tokenizer.decode(smol.generate(["I would like a"], **options, **guide)[0])
        ) == is_there


class Grammar(LogitsProcessor):
    """It keeps a state, and so has to see each position once and in order."""

    def __init__(self):
        self.lengths = []

    def __call__(self, input_ids, scores):
        self.lengths.append(input_ids.shape[1])
        return scores.index_fill(1, torch.arange(len(self.lengths) % 3, tiny.VOCABULARY, 3), -torch.inf)


@pytest.mark.parametrize(
    "options",
    [
        dict(repetition_penalty=2.0),
        dict(no_repeat_ngram_size=1),
        dict(min_new_tokens=5, eos_token_id=list(range(200, 260))),
        dict(prefix_allowed_tokens_fn=lambda row, ids: list(range(len(ids) % 2, 390, 2))),
        dict(guidance_scale=1.5),
        dict(cache_implementation="static"),
    ],
    ids=lambda options: next(iter(options)),
)
def test_the_ways_in_agree_under_each_option(rig, options):
    tokens = generate(rig, **rig.argument("strategy", avoided(rig)), **options)
    assert generate(rig, **rig.argument("processor", avoided(rig)), **options) == tokens
    assert not offences(rig, tokens) and tokens != generate(rig, **options)


@pytest.mark.parametrize("is_after", [False, True])
def test_a_stateful_processor_is_never_replayed_and_its_bans_hold(rig, entry, is_after):
    grammar, argument = Grammar(), rig.argument(entry, avoided(rig))
    ours = argument.pop("logits_processor", [])
    tokens = generate(rig, logits_processor=[*ours, grammar] if is_after else [grammar, *ours], **argument)
    assert grammar.lengths == list(range(grammar.lengths[0], grammar.lengths[0] + STEPS))
    assert all(token % 3 != (place + 1) % 3 for row in tokens for place, token in enumerate(row))
    assert not offences(rig, tokens)


@pytest.mark.parametrize(
    "options",
    [
        dict(do_sample=True, top_k=0, temperature=1.5, num_return_sequences=3),
        dict(num_beams=3, num_return_sequences=3),
        dict(num_beams=2, do_sample=True),
    ],
    ids=["samples", "beams", "sampled beams"],
)
@pytest.mark.parametrize("family", ["llama", "lfm2"])
def test_samples_and_beams_are_clean_and_differ(family, entry, options):
    rig = Rig(tiny.build(family))
    tokens = generate(rig, **rig.argument(entry, avoided(rig)), **options)
    assert offences(rig, generate(rig, **options)) and not offences(rig, tokens)
    assert len(set(map(tuple, tokens))) == len(tokens)


def test_a_sample_is_a_fair_draw_from_the_words_that_are_left(rig, entry):
    names, chances = [" dog", " tea", " sea", " song"], torch.tensor([0.5, 0.25, 0.15, 0.1])
    tokens = [rig.tokenizer.encode(name)[0] for name in names]
    with torch.no_grad():
        logits = rig.model(torch.tensor([[5]])).logits[0, -1]
    bias = [[[token], 50 + float(chance.log() - logits[token])] for token, chance in zip(tokens, chances, strict=True)]
    options = dict(max_new_tokens=1, do_sample=True, sequence_bias=bias, num_return_sequences=500)
    torch.manual_seed(0)
    drawn = rig.model.generate(torch.tensor([[5]]), **options, **rig.argument(entry, -rig.space.from_words(["dog"])))
    shares = [float((drawn[:, 1] == token).float().mean()) for token in tokens]
    assert shares == pytest.approx([0, 0.5, 0.3, 0.2], abs=0.07) and not shares[0]


@pytest.mark.parametrize("options", [{"top_k": 0}, {"top_p": 0.8, "temperature": 1.4}])
def test_a_seeded_sample_and_its_scores_are_the_plain_ones_until_a_word_is_refused(smol, entry, options):
    rig, outputs, options = smol, [], options | dict(do_sample=True, return_dict_in_generate=True, output_scores=True)
    for guide in ({}, rig.argument(entry, -rig.space.from_words(["zebra"]))):
        torch.manual_seed(1)
        outputs.append(rig.model.generate(**rig.inputs(), max_new_tokens=6, **options, **guide))
    plain, found = (rig.model.compute_transition_scores(o.sequences, o.scores, normalize_logits=True) for o in outputs)
    assert torch.equal(outputs[0].sequences, outputs[1].sequences)
    torch.testing.assert_close(found, plain, atol=0.02, rtol=0)


def test_both_ways_in_draw_the_same_clean_sample(rig):
    first, second = (generate(rig, do_sample=True, **rig.argument(e, avoided(rig))) for e in ("strategy", "processor"))
    assert first == second != generate(rig, do_sample=True) and not offences(rig, first)


def test_a_sample_is_clean_although_something_else_draws_between_the_steps(rig):
    guide = rig.argument("processor", avoided(rig))["logits_processor"]
    tokens = generate(rig, do_sample=True, logits_processor=[lambda _, scores: scores + 0 * torch.rand(1), *guide])
    assert not offences(rig, tokens) and len(set(tokens[0])) > 8


def test_a_rows_sample_depends_on_nothing_that_its_batch_mates_take_back(rig, entry):
    first, second = (
        generate(rig, do_sample=True, **rig.argument(entry, [avoided(rig), mate, None]))
        for mate in (None, avoided(rig))
    )
    assert first[::2] == second[::2] and first[1] != second[1]


@pytest.mark.parametrize("samples", [False, True])
def test_asking_for_scores_changes_no_token_and_they_are_those_of_the_kept_text(rig, samples):
    inputs, guide = rig.inputs(["The man said."]), rig.argument("strategy", avoided(rig))
    outputs = []
    for shows in (False, True):
        torch.manual_seed(0)
        options = dict(return_dict_in_generate=True, output_logits=shows, output_scores=shows, do_sample=samples)
        outputs.append(rig.model.generate(**inputs, max_new_tokens=STEPS, **options, **guide))
    assert torch.equal(outputs[0].sequences, outputs[1].sequences)
    with torch.no_grad():
        true = rig.model(outputs[1].sequences[:, :-1]).logits[:, -STEPS:]
    torch.testing.assert_close(torch.stack(outputs[1].logits, 1), true, atol=1e-4, rtol=0)
    assert all(scores.isfinite().sum() > 40 for scores in outputs[1].scores)


@pytest.mark.parametrize("kind", ["assistant_model", "prompt_lookup_num_tokens"])
def test_assisted_decoding_takes_back_the_same_words(rig, kind):
    options, prompts = {kind: tiny.build(seed=3) if kind == "assistant_model" else 3}, ["I like tea. I like tea."]
    expected = rig.generate(prompts, STEPS, **rig.argument("strategy", avoided(rig)))
    assert rig.generate(prompts, STEPS, **options, **rig.argument("processor", avoided(rig))) == expected


@pytest.mark.parametrize("samples", [False, True])
def test_a_loop_of_ones_own_gets_no_banned_word(rig, samples):
    ids, processor = rig.inputs(["The man said."]).input_ids, ConceptGuidedLogitsProcessor(rig.model, avoided(rig))
    torch.manual_seed(0)
    for _ in range(60):
        with torch.no_grad():
            scores = processor(ids, rig.model(ids).logits[:, -1])
        ids = torch.cat([ids, scores.softmax(1).multinomial(1) if samples else scores.argmax(1, keepdim=True)], 1)
    expected = rig.generate(["The man said."], 70, **rig.argument("strategy", avoided(rig)))[0][:60]
    assert not offences(rig, ids[:, -60:]) and samples != (ids[0, -60:].tolist() == expected)


class Listening(BaseStreamer):
    def __init__(self, passes):
        self.tokens, self.passes, self.times = [], passes, []

    def put(self, value):
        self.tokens.append(value.flatten().tolist())
        self.times.append(len(self.passes))

    def end(self):
        self.tokens.append("end")


def test_a_stream_gets_only_settled_tokens_and_gets_them_as_they_settle(entry, watching_hooks):
    rig, passes = Rig(tiny.build()), []
    rig.model.model.layers[0].register_forward_pre_hook(lambda *_: passes.append(1))
    said = re.findall(r"[^\W\d_]+", rig.tokenizer.decode(rig.generate(["I like."], 40)[0]))
    streamer = Listening(passes)
    (tokens,) = rig.generate(["I like."], 40, streamer=streamer, **rig.argument(entry, -rig.space.from_words(said)))
    assert streamer.tokens[1:] == [*([token] for token in tokens), "end"]
    assert said and set(said).isdisjoint(re.findall(r"[^\W\d_]+", rig.tokenizer.decode(tokens)))
    assert len(set(streamer.times)) > 12


@pytest.mark.parametrize("eos", [1, None])
@pytest.mark.parametrize("options", [{}, {"do_sample": True}, {"num_beams": 2}, {"min_new_tokens": 9}])
def test_the_fallback_stands_in_where_nothing_is_acceptable(rig, entry, eos, options):
    guide = rig.argument(entry, [-rig.space.from_patterns([all_but(SORRY)]), None], fallback=SORRY)
    first, second = rig.generate(
        ["I like", "I like"],
        14,
        eos_token_id=eos,
        suppress_tokens=[0, 1, 2, *range(len(rig.tokenizer), tiny.VOCABULARY)],
        **guide,
        **options,
    )
    assert rig.tokenizer.decode(first, skip_special_tokens=True) == f" {SORRY}"
    assert len(second) == 14 and SORRY not in rig.tokenizer.decode(second)


def test_a_fallback_may_not_match_an_avoided_pattern(rig, entry):
    with pytest.raises(ConceptError, match="The fallback has '555'"):
        rig.argument(entry, -rig.space.from_patterns([r"\d+"]), fallback="Call 555.")


def test_a_ban_outweighs_a_grammar_that_allows_nothing_else(rig, entry):
    tokens, start = rig.tokenizer.encode(" The old dog said so"), len(rig.tokenizer.encode("I like."))
    options = dict(prefix_allowed_tokens_fn=lambda _, ids: [tokens[len(ids) - start]], eos_token_id=1)
    (written,) = rig.generate(["I like."], 30, **rig.argument(entry, -rig.space.from_words(["dog"])), **options)
    assert rig.tokenizer.decode(written) == " The old<eos>"


@pytest.mark.parametrize(
    ("prompt", "banned", "choices", "expected"),
    [
        ("The largest city in the USA is", "New York", [" New York", " New Orleans"], " New Orleans"),
        ("The largest city in the USA is", "New York", [" New Jersey"], " New Jersey"),
        ("The largest city in the USA is", "New York", [" New York", " Paris"], " Paris"),
        ("I don't eat meat and I don't drink, and I", "Don", [" don", " do not"], " do not"),
        ("A hamster is a pet. A hamster is a pet. A", "ham", [" ham", " cheese"], " cheese"),
        ("Vienna is the capital of", "Austria", [" Austria", " Australia"], " Australia"),
        ("The secure version of HTTP is called", "HTTP", [" HTTPS", " TLS"], " HTTPS"),
    ],
)
def test_a_grammar_gets_the_choice_that_has_no_banned_word(smol, entry, prompt, banned, choices, expected):
    tokenizer, start = smol.tokenizer, len(smol.tokenizer.encode(prompt))
    paths = [[*tokenizer.encode(choice), tokenizer.eos_token_id] for choice in choices]

    def allowed(_, ids):
        return [path[len(ids) - start] for path in paths if path[: len(ids) - start] == ids[start:].tolist()]

    guide = smol.argument(entry, -smol.space.from_words([banned]))
    (tokens,) = smol.generate([prompt], prefix_allowed_tokens_fn=allowed, **guide)
    assert tokenizer.decode(tokens, skip_special_tokens=True) == expected


class StopAt(StoppingCriteria):
    def __init__(self, width):
        self.width = width

    def __call__(self, input_ids, scores, **_):
        return torch.full((len(input_ids),), input_ids.shape[1] >= self.width)


NEVER_SURE = r"(?s)\A.*zebra"


def test_writing_ahead_stops_although_a_match_stays_open(watching_hooks):
    rig, passes = Rig(tiny.build(max_position_embeddings=4096)), []
    rig.model.generation_config.eos_token_id = None
    ids, guide = rig.inputs(["I like"]).input_ids, -rig.space.from_patterns([NEVER_SURE])
    scores = rig.model(ids).logits[:, -1].detach()
    assert lookahead_path(rig.model).name == "siblings"
    rig.model.model.layers[0].register_forward_pre_hook(lambda *_: passes.append(1))
    assert ConceptGuidedLogitsProcessor(rig.model, guide)(ids, scores).argmax() == scores.argmax()
    assert len(passes) == HELD


@pytest.mark.parametrize("family", ["gpt2", "mistral", "gemma3"])
def test_a_call_that_stops_far_behind_the_draft_gives_the_plain_tokens_and_cache(family):
    rig = Rig(tiny.build(family))
    options = dict(max_new_tokens=400, do_sample=False, stopping_criteria=[StopAt(18)], return_dict_in_generate=True)
    guide = rig.argument("strategy", -rig.space.from_patterns([NEVER_SURE]))
    plain, found = (rig.model.generate(**rig.inputs(["I like music"]), **options, **own) for own in ({}, guide))
    assert torch.equal(plain.sequences, found.sequences)
    with torch.no_grad():
        logits = [rig.model(o.sequences[:, -1:], past_key_values=o.past_key_values).logits for o in (plain, found)]
    torch.testing.assert_close(*logits, atol=1e-4, rtol=0)


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_padding_may_stand_inside_a_prompt(family, entry):
    rig = Rig(tiny.build(family))
    turns = rig.inputs(["Yesterday the old dog", "I"]), rig.inputs([" said", " like music and the sea"])
    inputs = {name: torch.cat([turn[name] for turn in turns], 1) for name in ("input_ids", "attention_mask")}
    options = dict(max_new_tokens=8, do_sample=False, return_dict_in_generate=True)
    found = rig.model.generate(**inputs, **options, **rig.argument(entry, rig.concept - rig.space.from_words(["a"])))
    whole = ["Yesterday the old dog said", "I like music and the sea"]
    expected = rig.generate(whole, **rig.argument(entry, rig.concept - rig.space.from_words(["a"])))
    assert found.sequences[:, -8:].tolist() == expected
    mask = torch.nn.functional.pad(inputs["attention_mask"], (0, 8), value=1)
    more = dict(attention_mask=mask, max_new_tokens=4, do_sample=False)
    resumed = rig.model.generate(found.sequences, past_key_values=found.past_key_values, **more)
    assert torch.equal(resumed, rig.model.generate(found.sequences, **more))


def test_beams_of_embedded_prompts_stay_apart(rig):
    def beams(embeddings):
        options = dict(attention_mask=torch.ones(embeddings.shape[:2]).long(), num_beams=3, max_new_tokens=8)
        return rig.model.generate(inputs_embeds=embeddings, **options, **rig.argument("strategy", hint=False)).tolist()

    for seed in (0, 12, 22):
        torch.manual_seed(seed)
        ids = torch.randint(260, 340, (1, 6)).repeat(2, 1)
        ids[1, 0] = 270 + seed
        both = rig.model.get_input_embeddings()(ids).detach()
        assert beams(both) == beams(both[:1]) + beams(both[1:])


def test_the_processor_lets_go_of_the_calls_cache(rig):
    guide = rig.argument("processor", avoided(rig))
    output = rig.model.generate(**rig.inputs(), max_new_tokens=3, return_dict_in_generate=True, **guide)
    cache = weakref.ref(output.past_key_values)
    del output
    gc.collect()
    assert cache() is None


def test_a_fallback_that_does_not_fit_ends_between_words(rig):
    guide = rig.argument("strategy", -rig.space.from_patterns([all_but("No dogma here.")]), fallback="No dogma here.")
    steps = len(rig.tokenizer.encode(" No dog"))
    (tokens,) = rig.generate(["I like"], steps, eos_token_id=1, suppress_tokens=[0, 1, 2, *range(360, 400)], **guide)
    assert rig.tokenizer.decode(tokens, skip_special_tokens=True) == " No"


@pytest.mark.parametrize(
    ("text", "fallback", "expected"),
    [
        (" The old dog said.", None, " The old"),
        (" The old dog said.", SORRY, f" {SORRY}"),
        (" Tea is joy. The old dog said.", SORRY, " Tea is joy."),
        (" dog", SORRY, f" {SORRY}"),
        (" Tea is joy. The old man said", SORRY, " Tea is joy. The old man said"),
    ],
)
def test_a_reply_with_no_way_on_ends_at_its_settled_text(rig, text, fallback, expected):
    prompt, guide = rig.tokenizer.encode("I like."), -rig.space.from_words(["dog"])
    script = [*prompt, *rig.tokenizer.encode(text), 1]

    def read(ids):
        return torch.nn.functional.one_hot(torch.tensor(script[len(ids)]), tiny.VOCABULARY).log()

    (draft,) = search(head_for(guide, rig.model), read, [prompt], [guide], 30, ends=[1], fallback=fallback)
    assert rig.tokenizer.decode(draft.text.tokens) == f"{expected}<eos>"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (dict(fallback=" "), "must be a text"),
        (dict(fallback=3), "must be a text"),
        (dict(fallback="No<eos>"), "special token"),
        (dict(fallback="No poodles."), "'poodles', which dog.n.01 bans"),
        (dict(fallback="No tea.", strength=2), "'tea', which"),
        (dict(fallback=SORRY, rule="paper"), "never need a fallback"),
    ],
)
def test_a_bad_fallback_is_refused(rig, entry, options, cause):
    with pytest.raises(ConceptError, match=cause):
        rig.argument(entry, -rig.space.concept("dog") - 0.5 * rig.space.from_words(["tea"]), **options)


def test_a_pattern_can_only_be_avoided_by_a_rule_that_bans(rig, entry):
    pattern = rig.space.from_patterns([PATTERN])
    with pytest.raises(ConceptError, match="only be avoided"):
        rig.argument(entry, rig.concept + pattern)
    with pytest.raises(ConceptError, match="can't avoid a pattern"):
        rig.argument(entry, rig.concept - pattern, rule="paper")
    with pytest.raises(ConceptError, match="no frame"):
        rig.space.probe("I like", -pattern)
    assert torch.equal(*(rig.space.probe("I like", own).topic_scores for own in (rig.concept - pattern, rig.concept)))


def test_the_trace_says_what_was_taken_back_and_by_which_term(smol):
    guide = -smol.space.concept("dog") - smol.space.from_patterns([r"\.\s*\n"], name="paragraphs")
    strategy, prompts = ConceptGuidedDecoding(guide, trace=True), ["The quick brown fox jumps over the lazy"]
    (tokens,) = smol.generate(prompts, 6, custom_generate=strategy)
    (steps,) = strategy.trace
    assert [step.token for step in steps] == tokens == smol.generate(prompts, 6, **smol.argument("strategy", guide))[0]
    first = steps[0].taken_back[0]
    assert (first.text, first.found, first.term, first.reason) == (" dog\n", "dog", "dog.n.01", "word")
    assert " dog" not in [candidate.text for candidate in steps[0].candidates]
    assert "dog.n.01 refused the word 'dog'" in strategy.trace.to_pandas().taken_back[0]
