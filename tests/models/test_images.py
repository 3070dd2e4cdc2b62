"""Models whose class also takes images, guided on text."""

import json

import pytest
import torch

from frh_generate import ConceptError, ConceptSpace, guided, lookahead_path
from frh_generate.cli.main import main

from .. import tiny
from ..rig import WORDS, Rig


@pytest.fixture(scope="module", params=tiny.WITH_IMAGES)
def both(request):
    return Rig(tiny.build_with_images(request.param))


def test_all_entry_points_match_the_oracle(both):
    expected, types = both.expected(), {"mm_token_type_ids": torch.zeros_like(both.inputs().input_ids)}
    assert expected != both.generate()
    assert lookahead_path(both.model).name == "siblings"
    for entry in ("strategy", "processor"):
        assert both.generate(**both.argument(entry, rule="paper")) == expected
    with guided(both.model, both.concept, rule="paper"):
        assert both.generate() == expected
        if both.model.config.model_type in ("gemma4", "qwen3_5"):  # their processors add this
            assert both.generate(**types) == expected
    assert both.generate(**both.argument("strategy")) == both.generate(**both.argument("processor"))


def test_the_command_and_a_space_from_the_checkpoint_match_the_oracle(both, tmp_path, capsys):
    both.model.save_pretrained(tmp_path)
    both.tokenizer.save_pretrained(tmp_path)
    options = ["--words", ",".join(WORDS), "--rule", "paper", "--max-new-tokens", "8", "--device", "cpu", "--json"]
    assert main(["generate", "I like", "--model", str(tmp_path), *options]) == 0
    expected = both.tokenizer.decode(both.expected(["I like"])[0], skip_special_tokens=True)
    assert json.loads(capsys.readouterr().out)["guided"] == expected
    assert torch.equal(ConceptSpace.from_pretrained(tmp_path).from_words(WORDS).frame, both.concept.frame)


@pytest.mark.parametrize("model_type", ["gemma3", "llava"])
def test_an_image_is_refused_by_name(model_type, entry):
    rig = Rig(tiny.build_with_images(model_type))
    inputs = dict(input_ids=torch.tensor([[*[tiny.IMAGE_TOKEN] * 4, 260]]), pixel_values=torch.ones(1, 3, 8, 8))
    assert rig.model.generate(**inputs, max_new_tokens=2).shape == (1, 7)
    with pytest.raises(ConceptError, match="images"):
        rig.model.generate(**inputs, max_new_tokens=2, **rig.argument(entry))
