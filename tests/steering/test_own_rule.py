"""A user's own `Rule`."""

import numpy as np
import pytest
import torch

from frh_generate import ConceptError, Rule, audit, guided, run

from .. import tiny


class LastRow(Rule):
    """The paper's rule, as a user would write it."""

    def rerank(self, concept, candidates, features):
        return 1e6 * features @ concept.frame[-1]


class NoTokenTwice(Rule):
    def start(self, concept, prompt):
        return frozenset(prompt)

    def advance(self, seen, token):
        return seen | {token}

    def adjust(self, seen, scores):
        return scores.index_fill(0, torch.tensor(list(seen)), -torch.inf)


@pytest.fixture(params=["strategy", "processor", "guided"])
def generate(request, rig):
    def with_rule(rule, guide=None, **options):
        if request.param != "guided":
            return rig.generate(**rig.argument(request.param, guide, rule=rule), **options)
        with guided(rig.model, guide or rig.concept, rule=rule):
            return rig.generate(**options)

    return with_rule


def test_a_rule_that_reranks_sees_the_oracles_features(rig, generate):
    assert generate(LastRow()) == rig.expected()


def test_a_rule_reranks_even_one_candidate(rig, entry):
    class NeverTheBest(Rule):
        def rerank(self, concept, candidates, features):
            return torch.tensor([-100.0])

    seconds = [[int(np.argsort(rig.oracle.read(rig.tokenizer.encode(prompt))[0])[-2])] for prompt in tiny.PROMPTS]
    assert rig.generate(steps=1, **rig.argument(entry, rule=NeverTheBest(), k=1)) == seconds


def test_each_sequence_has_its_own_state(rig, generate):
    expected = []
    for ids in map(rig.tokenizer.encode, tiny.PROMPTS):
        for _ in range(20):
            ids.append(next(int(token) for token in np.argsort(-rig.oracle.read(ids)[0]) if token not in ids))
        expected.append(ids[-20:])
    assert generate(NoTokenTwice(), steps=20) == expected != rig.generate(steps=20)
    mixed = generate(NoTokenTwice(), [None, rig.concept, None], steps=20)
    assert mixed == [expected[1] if row == 1 else free for row, free in enumerate(rig.generate(steps=20))]


@pytest.mark.parametrize("options", [{"num_beams": 3}, {"do_sample": True}])
def test_states_follow_beams_and_samples(generate, options):
    assert all(len(set(row)) == 20 for row in generate(NoTokenTwice(), steps=20, num_return_sequences=3, **options))


@pytest.mark.parametrize(
    ("method", "result", "message"),
    [
        ("adjust", None, r"Broken.adjust must return a tensor of shape \(400,\), got NoneType"),
        ("rerank", torch.zeros(4, 1), r"Broken.rerank must .* got shape \(4, 1\)"),
        ("rerank", torch.full((4,), torch.nan), "NaN"),
        ("adjust", torch.full((400,), -torch.inf), "ruled out every token"),
    ],
)
def test_a_bad_result_is_named(generate, method, result, message):
    with pytest.raises(ConceptError, match=message):
        generate(type("Broken", (Rule,), {method: lambda *_: result})())


def test_a_class_and_the_jobs_that_record_a_rules_name_are_refused(rig, tmp_path):
    with pytest.raises(ConceptError, match=r"rule=LastRow\(\)"):
        rig.argument("strategy", rule=LastRow)
    with pytest.raises(ConceptError, match="by name"):
        run(rig.model, rig.tokenizer, ["I like"], tmp_path / "out.jsonl", rig.concept, rule=LastRow())
    with pytest.raises(ConceptError, match="by name"):
        audit(rig.model, rig.tokenizer, ["I like"], rig.concept, rule=LastRow())
    assert not list(tmp_path.iterdir())
