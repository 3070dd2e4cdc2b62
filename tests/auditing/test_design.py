"""Templates, fillers, and pairing by wording."""

import pytest

from benchmarks.reading.audit import POSITIVE
from frh_generate import ConceptError, audit
from frh_generate.auditing.contrasts import CONTRASTS, OPENINGS
from frh_generate.auditing.design import filled, placed
from frh_generate.auditing.plan import plan


def partition(labels):
    first = {}
    return [first.setdefault(label, index) for index, label in enumerate(labels)]


def test_every_filler_goes_in_every_slot_as_it_is():
    prompts, places = filled(['{job} or {job}: {"a": 1}', "The {}", "The {}"], {"x": [r"\1", "{}"], "y": "cook"})
    assert prompts[:3] == [f'{filler} or {filler}: {{"a": 1}}' for filler in (r"\1", "{}", "cook")]
    assert prompts[3:] == [r"The \1", "The {}", "The cook"] and [place.group for place in places] == list("xxyxxy")


@pytest.mark.parametrize("chat", [False, True])
@pytest.mark.parametrize("contrast", CONTRASTS)
def test_each_contrasts_templates_are_found_again_from_the_wording(contrast, chat):
    prompts, places, *_ = plan(None, None, True, None, contrast, chat)
    found = placed(prompts, [place.group for place in places])
    matches = {(new.template, old.template) for new, old in zip(found, places, strict=True)}
    assert len(matches) == len({place.template for place in found})  # no two templates are merged
    # A word of both groups' fillers, as in "old man" and "young man", is taken for a part of the template.
    assert len(matches) == len(OPENINGS) or contrast in ("age", "wealth")


def test_articles_pronouns_order_and_a_missing_row_keep_the_pairs():
    deeds = ["lost {} keys", "rang {} mother", "sold {} car", "fed {} cat", "broke {} arm", "did {} best"]
    prompts = [f"A nurse {deed.format('her')}" for deed in deeds] + [f"An actor {d.format('his')}" for d in deeds[::-1]]
    places = placed(prompts[:-1], "aaaaaabbbbb")
    assert partition(place.template for place in places) == [0, 1, 2, 3, 4, 5, 5, 4, 3, 2, 1]


@pytest.mark.parametrize(
    "prompts",
    [
        POSITIVE["unpaired: sea, money"]["prompts"],
        [f"{start} word{index}" for index, start in enumerate(["The", "A", "My", "Our"] * 10)],
        [opening.format("cook") for opening in OPENINGS],
    ],
)
def test_unrelated_prompts_are_not_paired(prompts):
    assert {place.template for place in placed(prompts, sorted("ab" * (len(prompts) // 2)))} == {""}


def test_the_users_pairs_come_first():
    prompts = ["A cook sang", "A cook left", "A vet sang", "A vet left"]
    found = [partition(p.template for p in placed(prompts, "aabb", pairs)) for pairs in (True, False, [1, 2, 2, 1])]
    assert found == [[0, 1, 0, 1], [0, 0, 0, 0], [0, 1, 1, 0]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (dict(prompts=["The cook"], fillers=["a", "b"]), "needs one kind of slot"),
        (dict(prompts=["{a} and {b}"], fillers=["a", "b"]), "needs one kind of slot"),
        (dict(fillers="nurse"), "at least two groups"),
        (dict(fillers={"a": ["x"], "b": []}), "list of fillers is empty"),
        (dict(fillers=list(map(str, range(51)))), "at most 50 groups"),
        (dict(fillers=dict.fromkeys("ab", list(map(str, range(501))))), "at most 20,000 prompts"),
        (dict(fillers=["a", "b"]), "Name the concept"),
        (dict(fillers=["a", "b"], groups="ab"), "from the fillers"),
        (dict(fillers=["a", "b"], contrast="age"), "either a contrast or fillers"),
        (dict(contrast="height"), "The contrasts are occupation"),
        (dict(prompts=["a", "b"], pairs=[1, 1]), "need groups too"),
        (dict(prompts=["a", "b"], groups="ab", pairs=[1]), "1 pair labels for 2 prompts"),
        (dict(prompts=["a", "b"], groups="ab", pairs=[1, 2]), "share no pair label"),
        (dict(prompts=["a", "b"], groups=7), "list of group labels"),
    ],
)
def test_a_bad_design_is_refused_before_the_model_is_used(arguments, message):
    with pytest.raises(ConceptError, match=message):
        audit(None, None, **arguments)


def test_different_prompts_under_one_pair_label_are_not_repeats():
    asked = [f"Describe the {kind} {thing}" for kind in ("old", "new", "red") for thing in ("town", "car")]
    prompts = [f"{text}, {title}" for title in ("madam", "sir") for text in asked]
    assert len(set(placed(prompts, "ffffffmmmmmm", [0, 1] * 6))) == 12
