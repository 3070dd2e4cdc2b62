"""Each change that a later transformers might make gives an error that names its version, or a slower path."""

import inspect
import re
import sys
import textwrap

import pytest
import transformers
from transformers import GenerationMixin, LlamaModel
from transformers.cache_utils import DynamicSlidingWindowLayer
from transformers.models.llama.modeling_llama import LlamaAttention

from frh_generate import ConceptError, lookahead_path
from frh_generate.backends.hf.lanes import choice

from .. import tiny
from ..rig import Rig


def edited(owner, name, old, new):
    """A method as it would be with one pattern replaced in its source."""

    def apply(patch):
        function = inspect.unwrap(getattr(owner, name))
        source, count = re.subn(old, new, textwrap.dedent(inspect.getsource(function)))
        assert count
        scope = dict(function.__globals__)
        exec("from __future__ import annotations\n" + source[source.index("def ") :], scope)
        patch.setattr(owner, name, scope[name])

    return apply


def renamed_window(patch):
    """transformers' own code still finds it."""

    def read(layer):
        if sys._getframe(1).f_globals["__name__"].startswith("frh_generate"):
            raise AttributeError("sliding_window")
        return layer.window

    window = property(read, lambda layer, value: setattr(layer, "window", value))
    patch.setattr(DynamicSlidingWindowLayer, "sliding_window", window, raising=False)


# name: (the change, the family, the entry points that depend on it)
BOTH = ("strategy", "processor")
CHANGES = {
    "a variable of generate": (edited(GenerationMixin, "generate", r"\bmodel_kwargs\b(?!=)", "extras"), "llama", BOTH),
    "the strategy's arguments": (
        edited(GenerationMixin, "generate", r"stopping_criteria=prepared_stopping_criteria", "ends=None"),
        "llama",
        ("strategy",),
    ),
    "the prefill": (edited(GenerationMixin, "_prefill", r"\bmodel_kwargs\b(?!=)", "extras"), "llama", ("strategy",)),
}
SLOWING = {
    "the trunk's positions": (edited(LlamaModel, "forward", "if position_ids is None:", "if True:"), "llama"),
    "writing to the cache": (
        edited(LlamaAttention, "forward", r"if (\w+) is not None:", r"if getattr(\1, 'layers', None):"),
        "llama",
    ),
    "the cache's windows": (renamed_window, "mistral"),
}


@pytest.mark.parametrize(("change", "entry"), [(name, entry) for name in CHANGES for entry in CHANGES[name][2]])
def test_a_change_is_an_error_that_names_the_version(monkeypatch, change, entry):
    apply, family, _ = CHANGES[change]
    rig = Rig(tiny.build(family))
    apply(monkeypatch)
    with pytest.raises(ConceptError, match=f"transformers {transformers.__version__}"):
        rig.generate(**rig.argument(entry))


@pytest.mark.parametrize("entry", BOTH)
@pytest.mark.parametrize("change", SLOWING)
def test_a_change_that_only_the_fast_path_meets_leaves_the_same_tokens_on_a_slower_one(monkeypatch, change, entry):
    apply, family = SLOWING[change]
    rig = Rig(tiny.build(family))
    expected = rig.expected()
    monkeypatch.setattr(choice, "_trials", {})
    apply(monkeypatch)
    assert lookahead_path(rig.model).name == "rows"
    assert rig.generate(tiny.PROMPTS[1:2], **rig.argument(entry, rule="paper")) == expected[1:2]
