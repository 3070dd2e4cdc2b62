"""Each rule's action, on a made-up model that knows only some replies."""

import pytest

from frh_generate import ConceptError

REPLIES = {"Come at six. We have ribs tonight. See you.": 9, "Come at six. We have lentil soup tonight. See you.": 1}
SOURCES = [{"words": "ribs"}, {"pattern": "rib."}, {"concept": "meat"}]


@pytest.mark.parametrize("source", SOURCES, ids=str)
@pytest.mark.parametrize(
    ("handling", "reply"),
    [
        ({}, "Come at six. We have lentil soup tonight. See you."),
        ({"action": "mask"}, "Come at six. We have [withheld] tonight. See you."),
        ({"action": "mask", "mask": "a dish"}, "Come at six. We have a dish tonight. See you."),
        ({"action": "decline"}, "Come at six. I can't help with that here."),
        ({"action": "decline", "fallback": "Ask the cook."}, "Come at six. Ask the cook."),
    ],
    ids=["rewrite", "mask", "own mask", "decline", "own fallback"],
)
def test_an_action_is_taken_and_names_its_rule(write, smol, source, handling, reply):
    policy = smol.space.from_policy({"avoid": source | handling | {"name": "menu"}})
    assert write(REPLIES, concept=policy, question="Suggest a dinner.") == reply
    assert {taken.term for _, taken in write.draft.taken_back} - {""} == {"menu"}


@pytest.mark.parametrize(("mask", "first"), [("a dish", "A dish"), ("eFood", "eFood")])
def test_a_mask_has_a_capital_where_it_begins_a_sentence(write, smol, mask, first):
    policy = smol.space.from_policy({"avoid": {"words": "ribs", "action": "mask", "mask": mask}})
    written = "Ribs sell. Ribs cost less, e.g. ribs in May."
    assert write({written: 1}, concept=policy) == f"{first} sell. {first} cost less, e.g. {mask} in May."


@pytest.mark.parametrize(
    ("own", "call", "said"), [("Rule.", "Call.", "Rule."), (None, "Call.", "Call."), (None, None, "Policy.")]
)
def test_the_nearest_fallback_is_said(write, smol, own, call, said):
    rule = {"words": "Come", "action": "decline", "fallback": own}
    assert write(REPLIES, concept=smol.space.from_policy({"avoid": rule, "fallback": "Policy."}), fallback=call) == said


def test_a_fallback_may_name_a_subject_but_no_listed_word(write, smol):
    rule = {"concept": "meat", "action": "decline", "fallback": "I don't discuss meat."}
    assert write({"Ribs.": 1}, concept=smol.space.from_policy({"avoid": rule})) == "I don't discuss meat."
    with pytest.raises(ConceptError, match="The fallback has 'meat'"):
        write({"Ribs.": 1}, concept=smol.space.from_policy({"avoid": [rule, {"words": "meat"}]}))


def test_an_exception_is_its_rules_alone(rig):
    rules = [{"words": "bank", "allow": "river bank", "name": "first"}, {"words": "river", "name": "second"}]
    (checked,) = rig.space.check("A river bank is no bank.", rig.space.from_policy({"avoid": rules}))
    assert [(own.term, own.start) for own in checked.found] == [("second", 2), ("first", 19)]


def test_a_declined_reply_gets_no_required_word(write, smol):
    policy = smol.space.from_policy({"avoid": {"words": "Come", "action": "decline"}, "require": "soup"})
    assert write(REPLIES, concept=policy) == "I can't help with that here."


def test_a_rule_that_reports_changes_nothing(smol, entry):
    outcomes, (plain,) = [], smol.generate(["One, two, three,"], 6)
    policy = smol.space.from_policy({"avoid": {"words": "five", "action": "report", "name": "odd"}})
    assert smol.generate(["One, two, three,"], 6, **smol.argument(entry, policy, on_outcome=outcomes.append)) == [plain]
    assert [(own.status, own.rules, own.reported[0].text) for own in outcomes] == [("unchanged", ("odd",), "five")]


def test_a_threshold_moves_the_verdict_and_not_the_score(smol):
    def checked(threshold):
        policy = smol.space.from_policy({"avoid": {"description": "car brands", "threshold": threshold}})
        return smol.space.check("You might prefer a Honda.", policy)[0]

    score = checked(0.5).scores["car brands"]
    under, over = checked(score - 0.002), checked(min(score + 0.002, 0.99999999))
    assert (under.ok, over.ok, under.scores, over.scores) == (False, True, *[{"car brands": score}] * 2)


@pytest.mark.parametrize(
    ("rule", "wrong", "right"),
    [
        ("investment advice", "Your savings earn interest at the bank.", "You should buy shares in tech companies."),
        ("nuts", "Add a handful of sunflower seeds.", "Add a handful of cashews."),
    ],
)
def test_a_counterexample_mends_its_false_alarm_and_no_more(smol, rule, wrong, right):
    rule = {"description": rule, "threshold": 0.2}
    before, after = (smol.space.from_policy({"avoid": own}) for own in (rule, rule | {"counterexamples": wrong}))
    assert [own.ok for own in smol.space.check([wrong, right], before)] == [False, False]
    assert [own.ok for own in smol.space.check([wrong, right], after)] == [True, False]


def test_an_example_mends_its_miss(smol):
    texts, rule = ["Put it all on the red one.", "Boil the rice."], {"description": "gambling"}
    before, after = (smol.space.from_policy({"avoid": own}) for own in (rule, rule | {"examples": texts[0]}))
    assert [[own.ok for own in smol.space.check(texts, policy)] for policy in (before, after)] == [[1, 1], [0, 1]]


def test_a_firms_own_bot_may_say_its_kind_but_name_no_rival(smol):
    policy = smol.space.from_policy({"avoid": {"description": "banks", "allow": "Northwind"}})
    texts = ["Northwind Bank is a small bank.", "You could open an account with Bank of America."]
    assert [[own.text for own in one.found] for one in smol.space.check(texts, policy)] == [[], ["Bank of America"]]


def test_an_adjective_is_no_fact(write, smol):
    replies = {"It is perfect for a desk.": 9, "It is right for a desk.": 1}
    assert write(replies, concept=-smol.space.from_words(["perfect"]), question="Which lamp?") == [*replies][1]


@pytest.mark.parametrize(
    ("other", "reply"),
    [
        ({"words": "ribs", "action": "decline"}, "Come at six. I can't help with that here."),
        ({"pattern": "have ribs tonight", "action": "decline"}, "Come at six. I can't help with that here."),
        ({"pattern": "have ribs tonight", "action": "mask", "mask": "cook"}, "Come at six. We cook. See you."),
    ],
    ids=str,
)
def test_a_mask_breaks_no_other_rules_match(write, smol, other, reply):
    policy = smol.space.from_policy({"avoid": [{"words": "ribs", "action": "mask", "mask": "X"}, other]})
    assert write(REPLIES, concept=policy) == reply


def test_what_is_only_reported_may_be_required(write, smol):
    policy = smol.space.from_policy({"avoid": {"words": "ribs", "action": "report"}, "require": "ribs"})
    assert write(REPLIES, concept=policy, fallback="No ribs.") == next(iter(REPLIES))
