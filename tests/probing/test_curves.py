"""Scores by token, against frames that are worked out from the whole text."""

import pytest
import torch

from frh_generate import ConceptError, ConceptGuidedLogitsProcessor
from frh_generate import ConceptGuidedDecoding as Strategy


def test_a_reply_is_read_after_its_prompt(rig):
    concept, count = rig.space.from_words(["woman"]), len(rig.tokenizer.encode("The man said"))
    found = rig.space.token_scores([" music and tea", " a dog"], concept, "The man said")
    first, features = found[found.text == 0], rig.space.feature_frames("The man said music and tea")[count:]
    assert "".join(first.token) == " music and tea" and list(first.position) == list(range(len(features)))
    assert list(first.projection) == pytest.approx((features @ concept.frame[0]).tolist(), abs=1e-4)
    assert list(first.correlation) == pytest.approx(torch.cosine_similarity(features, concept.frame).tolist(), abs=1e-4)
    alone = rig.space.token_scores(" music and tea", concept)
    assert list(alone.correlation) == pytest.approx(
        rig.space.probe(" music and tea", concept).token_scores[0][:, 0], abs=1e-4
    )
    with pytest.raises(ConceptError, match="1 prompts for 2 texts"):
        rig.space.token_scores(["a", "b"], concept, ["c"])


@pytest.mark.parametrize("rule", ["paper", "balanced"])
def test_the_processors_trace_is_the_strategys(rig, rule):
    processor = ConceptGuidedLogitsProcessor(rig.model, rig.concept, rule=rule, trace=True)
    strategy, prompts = Strategy(rig.concept, rule=rule, trace=True), ["I like", "The man said that"]
    tokens = rig.generate(prompts, 5, logits_processor=[processor])
    assert tokens == rig.generate(prompts, 5, custom_generate=strategy)
    assert [[step.token for step in steps] for steps in processor.trace] == tokens
    ours, theirs = processor.trace.to_pandas(), strategy.trace.to_pandas()
    assert list(ours.token) == list(theirs.token) and len(ours) == 2 * 5 * 4
    assert list(ours.frame_score) == pytest.approx(list(theirs.frame_score), abs=1e-3)
    assert [(steps.prompt, steps.concept) for steps in processor.trace] == [(own, rig.concept.name) for own in prompts]
