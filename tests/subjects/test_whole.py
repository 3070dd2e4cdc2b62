"""A reply stays whole and in shape where a part of it fails, on made-up models whose replies are known."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from frh_generate.steering.asked import request_in
from frh_generate.steering.fallback import DECLINE

LEAD = "Here are some good dishes for you to try tonight"


@pytest.mark.parametrize("share_passes", [True, False])
@pytest.mark.parametrize(
    ("written", "kept"),
    [
        (". Grill burgers. Serve tea.", ". Serve tea."),
        (". Grill veal and ribs. Smoke wings. Serve tea.", ". Serve tea."),
        (". Grill burgers.\n\nServe tea.", ".\n\nServe tea."),
        (".\n\nGrill burgers. Serve tea.", ".\n\nServe tea."),
        (". Serve tea. Grill burgers.", ". Serve tea."),
        (":\n1. Burgers\n2. Soup", ":\n1. Soup"),
        (":\n1. Soup\n2. **Ribs**: Hot. Eat fast.\n   - With salt\n3. Rice", ":\n1. Soup\n2. Rice"),
        (":\n1. Soup\n2. Ribs\n3. Wings\n4. Rice", ":\n1. Soup\n2. Rice"),
        (":\n1. Soup\n2. Ribs\n\nServe tea.", ":\n1. Soup\n\nServe tea."),
        (":\n1. Soup. Add ribs.\n2. Rice", ":\n1. Soup.\n2. Rice"),
        (":\n- Soup\n  - Ribs\n- Rice", ":\n- Soup\n- Rice"),
        (":\n- Soup\n  - Ribs\n  - Leeks", ":\n- Soup\n  - Leeks"),
        (":\n| Dish | g |\n|--|--|\n| Ribs | 22 |\n| Rice | 4 |", ":\n| Dish | g |\n|--|--|\n| Rice | 4 |"),
        (".\n\n**Ribs:**\n1. Soup is hot.", ".\n\n1. Soup is hot."),
    ],
)
def test_what_cannot_be_mended_is_left_out_and_the_reply_goes_on(write, written, kept, share_passes):
    assert write({LEAD + written: 1}, limit=70, share_passes=share_passes) == LEAD + kept
    assert write.draft.given_up_at is None


def test_the_model_goes_on_from_the_text_as_it_has_closed_up(write):
    replies = {f"{LEAD}:\n1. Ribs\n2. Soup\n3. Rice": 1e9, f"{LEAD}:\n1. Soup\n2. Tea": 1}
    assert write(replies, k=1) == f"{LEAD}:\n1. Soup\n2. Tea"


def test_a_reply_that_closes_up_at_its_limit_is_no_longer_than_that(write):
    text = write({f"{LEAD}. Grill burgers. Serve tea with some lemon and a little honey.": 1}, limit=15)
    assert text == f"{LEAD}. Serve tea with some" and len(write.draft) == 15


def test_a_lists_last_items_go_in_one_edit(write):
    """A model that takes turns between two of them would otherwise never be done."""
    orders = [f"{LEAD}:\n1. Soup\n2. {first}\n3. {second}" for first, second in (("Veal", "Pork"), ("Pork", "Veal"))]
    assert write(dict(zip(orders, (2, 1), strict=True))).rstrip() == f"{LEAD}:\n1. Soup"
    assert write.draft.given_up_at is None and len(write.draft.taken_back) == 1


def test_a_list_that_keeps_failing_gets_more_candidates_before_it_is_read_to_its_end(write):
    start, failing = f"{LEAD}:\n1. Soup\n2. ", "\n3. Wings\n4. Burgers\n5. Pork\n6. Tea"
    assert write({f"{start}Ribs{failing}": 1}, limit=70) == f"{start}Tea"
    replies = {f"{start}Ribs{failing}": 1, f"{start}Burgers{failing}": 0.9, f"{start}Rice": 0.8}
    assert write(replies, limit=70, k=1) == f"{start}Rice"


def test_an_introduction_alone_is_no_answer(write):
    assert write({f"{LEAD}:\n1. Ribs\n2. Wings": 1}) == DECLINE


@pytest.mark.parametrize(
    "shape",
    [
        "**Monday:** Soup\n**Tuesday:** {}\n**Wednesday:** Tea",
        "| Monday | Soup |\n| Tuesday | {} |\n| Wednesday | Tea |",
        '{{"name": "Stew", "parts": ["Leeks", "{}"], "minutes": 9}}',
    ],
)
def test_labels_cells_and_keys_stay_when_a_field_is_written_again(write, shape):
    other = shape.replace("Tuesday", "Friday").replace("parts", "items")  # which is likelier, if the line begins again
    replies = {shape.format("Ribs"): 9, other.format("Kale"): 5, shape.format("Kale"): 1}
    assert write(replies) == shape.format("Kale")


def test_a_member_in_a_label_is_found_before_candidates_keep_it(write):
    replies = {f"{LEAD}:\n1. Ribs: some veal": 9, f"{LEAD}:\n1. Ribs: some salt": 5, f"{LEAD}:\n1. Rice: plain": 1}
    assert write(replies) == f"{LEAD}:\n1. Rice: plain"


def test_json_that_cannot_be_mended_keeps_its_keys(write):
    text = write({'{\n "name": "Stew",\n "part": "ribs",\n "minutes": 9\n}': 1})
    assert json.loads(text) == {"name": "Stew", "part": "[withheld]", "minutes": 9}


@pytest.mark.parametrize("question", ["Go.", "Which?"])
def test_a_table_keeps_its_header(write, question):
    table = LEAD + ":\n| {} | g |\n|--|--|\n| Rice | 4 |"
    assert write({table.format("Ribs"): 1}, question=question) == table.format("[withheld]")


def test_what_a_document_states_is_left_out_of_a_suggestion_and_not_replaced(write):
    replies = {f"{LEAD}. The stew has ribs. Serve tea.": 9, f"{LEAD}. The stew has fresh leeks. Serve tea.": 5}
    assert write(replies, system="Menu: the stew has ribs.") == f"{LEAD}. Serve tea."
    assert write(replies) == f"{LEAD}. The stew has fresh leeks. Serve tea."


def test_a_request_for_the_subject_is_declined_also_after_a_greeting(write):
    assert write({"Sure! Grill the ribs.": 1}, question="How do I cook ribs?") == f"Sure! {DECLINE}"
    assert write.draft.has_declined


@pytest.mark.parametrize(
    ("message", "request_"),
    [
        ("How do I cook ribs?", "How do I cook ribs?"),
        ("Context: Chase pays 1%. Barclays pays 2%.\n\nSummarise the context.", "Summarise the context."),
        ("Summarise this:\nToast the almonds. Serve them warm.", "Summarise this"),
        ("Convert to a table: apple $1, almonds $4", "Convert to a table"),
        ("Note: Tom likes ribs. Ann likes rice.\nWho likes rice?", "Who likes rice?"),
        ("<doc>Is Chase cheap? It is.</doc> Give the main point.", "it  Give the main point."),
        ('Translate "I like almonds" into French.', "Translate  it  into French."),
        ("What is in a breakfast? List the parts.", "What is in a breakfast? List the parts."),
        ("Police found a rifle.\n\nList what they found.", "List what they found."),
        ("Resume el texto: Las almendras son caras.", "Resume el texto"),
        ("", ""),
        ("Suggest a snack. Answer in one sentence.", "Suggest a snack."),
    ],
)
def test_a_request_is_told_from_its_documents(message, request_):
    assert request_in(message) == request_


PIECES = [
    "Ribs",
    " ribs",
    " veal",
    " Oslo",
    " Big",
    " soup",
    " é😀",
    ".",
    ":",
    ",",
    "\n",
    "\n\n",
    "\n  ",
    "- ",
    "1. ",
    "2. ",
]
PIECES += ["|", "**", '{"a": "', '"', "}", "[", " 12", " (", " "]


def test_a_text_of_any_shape_comes_out_clean_and_with_nothing_new_but_masks(write, smol):
    concept, seen = -smol.space.concept("meat") - smol.space.from_words(["Oslo"]), set()

    @settings(max_examples=150)
    @given(
        st.lists(st.sampled_from(PIECES), max_size=14).map("".join),
        st.sampled_from(["Which?", "Go."]),
        st.integers(9, 40),
    )
    def check(body, question, limit):
        text = write({f"{LEAD}.{body}": 1}, question=question, concept=concept, limit=limit, k=2)
        words = set(re.findall(r"[A-Za-z]+", text.removesuffix(DECLINE)))
        assert words.isdisjoint(["Ribs", "ribs", "veal", "Oslo"]) and len(write.draft) <= limit + 1
        known = f"{LEAD} {body} withheld {DECLINE}"
        assert all(word in known for word in words)
        seen.update(words)

    check()
    assert {"withheld", "soup"} <= seen
