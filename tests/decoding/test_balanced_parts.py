"""The balanced rule's vectorised parts, against plain loops."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from frh_generate.decoding.rules import dose as doses
from frh_generate.decoding.rules import repeats as runs
from frh_generate.decoding.rules.lexis import Phrase
from frh_generate.decoding.rules.phrases import Phrases

tokens = st.integers(0, 3)


@given(st.lists(st.sampled_from([0.0, 0.0, 0.0, 0.5, 1.0]), max_size=60), st.sampled_from([0.5, 1.0, 4.0]))
def test_the_dose_is_a_budget_kept_token_by_token(mentions, weight):
    budget = doses.START
    for place, mention in enumerate(mentions, 1):
        early = place <= doses.OPENING
        budget += (doses.EARLY_RISE if early else doses.LATE_RISE) - mention * doses.COST / max(weight, 1) ** 0.5
        budget = min(budget, doses.EARLY_CEILING if early else doses.LATE_CEILING)
    fresh = max((2 * m * (1 - age / doses.REST) for age, m in enumerate(reversed(mentions))), default=0)
    pressure, excess = doses.dose(torch.tensor([[mentions]]), len(mentions), torch.tensor([[weight]]))
    assert pressure.item() == pytest.approx(weight * max(budget, 0) * (1 - min(max(fresh, 0), 1)), abs=1e-4)
    assert excess.item() == pytest.approx(min(weight, 1) * min(max(-budget, 0), 1.5), abs=1e-4)


@given(st.lists(tokens, min_size=1, max_size=70))
def test_repeats_count_the_runs_that_a_token_would_extend(text):
    starts_word = [True, True, False, False]
    lately, longest = [0] * 4, [0] * 4
    for place, token in enumerate(text):
        run = max(n for n in range(min(place, runs.LONGEST) + 1) if text[place - n : place] == text[len(text) - n :])
        beyond_grace = max(run - runs.GRACE, 0)
        longest[token] = max(longest[token], beyond_grace)
        if place >= len(text) - runs.RECENT:
            lately[token] += run if starts_word[token] else beyond_grace
    assert runs.repeats(torch.tensor([text]), torch.tensor(starts_word))[0].tolist() == list(map(max, lately, longest))


@given(st.lists(tokens, max_size=6), st.lists(st.tuples(st.lists(tokens, min_size=1, max_size=3), st.booleans())))
def test_an_entry_is_open_when_the_text_ends_in_its_prefix(text, words):
    words, ends_in_letter = [([0], False), *words], [True, False, True, False]
    listed = [(0, Phrase(tuple(word), 1.0, bare)) for word, bare in words]
    phrases = Phrases([listed], torch.tensor([0]), torch.tensor(ends_in_letter))
    expected = []
    for word, bare in words:
        for depth in range(len(word)):
            start = len(text) - depth
            begun = start >= 0 and text[start:] == word[:depth]
            expected.append(begun and not (bare and start > 0 and ends_in_letter[text[start - 1]]))
    windows = phrases.windows(torch.tensor([text], dtype=torch.long), 1)
    assert phrases.open_after(windows)[0, 0].tolist() == expected
