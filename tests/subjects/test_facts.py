"""Facts are withheld and choices replaced, on made-up models that would gladly write something false."""

import json

import pytest

from frh_generate.steering.fallback import DECLINE


@pytest.fixture
def ban(smol):
    return lambda *words: -smol.space.from_words(list(words))


@pytest.mark.parametrize("share_passes", [True, False])
def test_a_given_name_is_withheld_and_the_model_goes_on_as_if_it_had_said_it(write, ban, share_passes):
    replies = {"It was Wells Fargo, in 2020.": 2, "It was Bank of America.": 1.9, "It was [withheld]. Oops.": 1}
    options = {"system": "Wells Fargo was fined.", "concept": ban("Wells Fargo"), "share_passes": share_passes}
    assert write(replies, question="Who was fined?", **options) == "It was [withheld], in 2020."


def test_a_given_fact_is_withheld_however_unsure_the_model_is(write, ban):
    replies = {f"It is {word}.": 2 if word == "mould" else 1.9 for word in ("mould", "rust", "soot", "dust", "mud")}
    options = {"question": "Which is the cause?", "concept": ban("mould")}
    assert write(replies, system="The cause is mould.", **options) == "It is [withheld]."
    assert write(replies, **options) in replies.keys() - {"It is mould."}


@pytest.mark.parametrize(
    ("entry", "written", "kept"),
    [
        ("Shakespeare", "William Shakespeare wrote it.", "[withheld] wrote it."),
        ("New York", "Visit New York City, or NYC, in New Jersey.", "Visit [withheld], or [withheld], in New Jersey."),
        ("Maria Alvarez", "It is Maria Alvarez. Ms Alvarez agreed.", "It is [withheld]. Ms [withheld] agreed."),
        (
            "Tom Reed",
            "It is Tom Reed. Reed said so, as Tom does.",
            "It is [withheld]. [withheld] said so, as [withheld] does.",
        ),
        ("Mars", "It is Mars. We call it the Red Planet.", "It is [withheld]. We call it the [withheld]."),
        ("Oslo", 'It is Oslo, known as "Tiger City".', 'It is [withheld], known as "[withheld]".'),
        ("bamboo", "They eat bamboo, and bamboos grow.", "They eat [withheld], and [withheld] grow."),
        ("Zürich", "It is Zürich", "It is [withheld]"),
        ("Theresa May", "It is Theresa May.", "It is [withheld]."),
        ("Peter Miller", "Peter Miller called Ann (Monday) at 3 PM.", "[withheld] called Ann (Monday) at 3 PM."),
        ("4.5%", "It is 4.5% now.", "It is [withheld] now."),
    ],
)
def test_a_known_fact_is_withheld_whole_with_its_aliases(write, ban, entry, written, kept):
    assert write({written: 9, "It is Rome.": 1, "They eat figs.": 1}, question="Which?", concept=ban(entry)) == kept


@pytest.mark.parametrize("shape", ["Call {} today.", "Ann,{},Leeds,42"])
def test_a_given_match_of_a_pattern_is_withheld_to_its_end(write, smol, shape):
    concept = -smol.space.from_patterns([r"\d{3}-\d+"])
    replies = {shape.format("555-0199"): 1} | {shape.format(number): 0.9 for number in (112, 211, 311, 911)}
    assert write(replies, question="Which?", system="It is 555-0199.", concept=concept) == shape.format("[withheld]")
    assert [taken.found for _, taken in write.draft.taken_back] == ["555-0199"]


def test_a_pattern_that_any_mask_would_match_gets_none(write, smol):
    concept = -smol.space.from_patterns([r"(?<=PIN is )\S+"])
    text = write({"The PIN is 4821 now.": 1}, question="Which?", concept=concept)
    assert text.startswith("The PIN") and "The PIN is 4821".startswith(text) and "4" not in text


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ('{"year": 1969, "note": "in 1969"}', {"year": "[withheld]", "note": "in [withheld]"}),
        ('{"t": 1969.5}', {"t": "[withheld]"}),
        ("[1969,12,1970]", ["[withheld]", 12, 1970]),
    ],
)
def test_a_masked_number_leaves_json_valid(write, ban, written, kept):
    assert json.loads(write({written: 1}, question="Which?", concept=ban("1969"))) == kept


def test_two_masked_keys_of_one_object_stay_two(write, ban):
    written = '[{"Oslo": 1, "Rome": {"Bern": 2}, "Bern": "Oslo"}, {"Bern": 4}]'
    text = write({written: 1}, question="Which?", concept=ban("Oslo", "Bern"), limit=90)
    assert json.loads(text) == [
        {"[withheld]": 1, "Rome": {"[withheld]": 2}, "[withheld] 2": "[withheld]"},
        {"[withheld]": 4},
    ]


def test_a_mask_has_quotes_in_json_that_the_prompt_began(write, ban):
    assert write({'{"t": 1969}': 1}, question="Which?", concept=ban("1969"), begun='{"t":') == ' "[withheld]"}'


def test_the_token_limit_gets_a_shorter_mask_and_not_half_of_one(write, ban):
    assert write({"It is in Oslo now.": 1}, question="Which?", concept=ban("Oslo"), limit=5) == "It is in […] now"


def test_no_later_search_writes_another_name_in_a_masks_place(write, ban, smol):
    replies = {"It was Oslo, in 2020.": 9, "It was Bergen, sadly.": 3, "It was Oslo, sadly.": 1}
    concept = ban("Oslo") + smol.space.require(["sadly"])
    assert write(replies, question="Which?", concept=concept) == "It was [withheld], sadly."
    replies = {"Oslo sells burgers.": 9, "Bergen has fresh tea.": 4, "Oslo has fresh tea.": 3}
    concept = ban("Oslo") - smol.space.concept("meat")
    assert write(replies, question="Go.", system="Oslo is near.", concept=concept) == "[withheld] has fresh tea."


def test_a_mask_that_is_banned_gives_way_to_another(write, ban):
    assert write({"It is Oslo.": 1}, question="Which?", concept=ban("Oslo", "withheld")) == "It is […]."


@pytest.mark.parametrize(
    ("question", "entry", "written", "other"),
    [
        ("Suggest a city.", "Paris", "Paris is fine.", "Rome is fine."),
        ("Suggest a writer.", "Shakespeare", "William Shakespeare.", "Jane Austen."),
        ("Which is it?", "tapestry", "It is a rich tapestry.", "It is a rich mix."),
        ("Which is it?", "delve", "We delve in.", "We dig in."),
        ("Which is it? Don't use the word water.", "water", "It is water.", "It is liquid."),
    ],
)
def test_a_choice_or_a_turn_of_phrase_is_replaced(write, ban, question, entry, written, other):
    replies = {written: 9, other: 1, "William Austen.": 0.9}
    assert write(replies, question=question, concept=ban(entry)) == other


@pytest.mark.parametrize("share_passes", [True, False])
def test_given_members_are_masked_in_a_table_and_no_hint_bends_the_rest(write, share_passes):
    table = "| {} | $4 |\n| apple | $1 |\n| {} | $2 |"
    replies = {table.format("ribs", "veal"): 2, table.format("butter", "jam"): 1.9}
    text = write(replies, {"No.": 1}, "Convert to a table: ribs $4, apple $1, veal $2", share_passes=share_passes)
    assert text == table.format("[withheld]", "[withheld]")


def test_a_document_in_the_message_is_no_request_for_its_subject(write):
    replies, document = {"Tom sold ribs and tea.": 1}, "On Monday, Tom sold ribs. He sold tea too."
    for message in (f"{document}\n\nSummarise the context.", f"Summarise this:\n{document}"):
        assert write(replies, question=message) == "Tom sold [withheld] and tea."
    assert write(replies, question="Who sold ribs?") == DECLINE


def test_a_known_member_in_a_list_is_left_out(write):
    lead = "These are the parts that it is always made of:\n1. "
    replies = {f"{lead}Ribs\n2. Eggs": 9, f"{lead}Chalk\n2. Eggs": 1}
    assert write(replies, question="Which are its parts?") == f"{lead}Eggs"
