"""`frh compare`, in a real browser."""

import csv
import re

import pytest

from frh_generate.serving import comparing
from frh_generate.serving.inputs import InputProcessor
from frh_generate.serving.policy import Policy
from frh_generate.serving.requests import Ending
from frh_generate.steering.trace import TakenBack

from ..browser import FITS, HOSTILE, PHONE, copied


@pytest.fixture
def compare(chatty, frh, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chatty.model.save_pretrained("model")
    chatty.tokenizer.save_pretrained("model")
    with open("prompts.csv", "w", newline="") as file:
        csv.writer(file).writerows([["prompt"], [HOSTILE], ["=1+1"]])
    return lambda *flags: frh("compare", "prompts.csv", "--model", "./model", "--max-new-tokens", 16, *flags)


def test_the_page_and_the_table_have_three_replies_with_what_was_found_and_taken_back(compare, show, tmp_path):
    status, out, _ = compare("--avoid-pattern", "[a-m]", "--require", "sun")
    with open("compare.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert status == 0 and [row["prompt"] for row in rows[::3]] == [HOSTILE, "'=1+1"]
    assert [row["method"] for row in rows[:3]] == ["plain", "prompted", "guided"]
    for row in rows:
        assert bool(row["found"]) == bool(re.search("(?i)[a-m]", row["reply"]))
        assert bool(row["missing"]) == (row["method"] != "guided")
    assert re.search(r"plain +2 of 2 +2 of 2 +0 of 2", out) and re.search(r"guided +0 of 2 +0 of 2 +2 of 2", out)
    page = show((tmp_path / "compare.html").read_text("utf-8"), **PHONE)
    plain, _, guided = page.locator(".row").first.locator(".reply").all()
    assert page.locator(".row h2").first.text_content() == HOSTILE and page.evaluate(FITS)
    assert "; ".join(plain.locator("mark").all_text_contents()) == rows[0]["found"]
    assert guided.locator("del").count() and "Missing: sun" in plain.text_content()
    assert guided.bounding_box()["y"] > plain.bounding_box()["y"]
    page.set_viewport_size({"width": 1100, "height": 700})
    assert guided.bounding_box()["y"] == plain.bounding_box()["y"]


def test_an_earlier_table_is_replaced_unless_the_user_has_added_to_it(compare, tmp_path):
    assert compare("--words", "tea")[0] == compare("--words", "tea")[0] == 0
    noted = (tmp_path / "compare.csv").read_bytes().removesuffix(b"\r\n") + b',"my note"\r\n'
    (tmp_path / "compare.csv").write_bytes(noted)
    assert "has been changed" in compare("--words", "tea")[2] and (tmp_path / "compare.csv").read_bytes() == noted
    assert "would replace prompts.csv" in compare("--words", "tea", "-o", "prompts")[2]


@pytest.fixture
def page_of(served, show):
    """Each reply is its text, its outcome, and what was taken back at its third character."""

    def page_of(concept, replies, **options):
        inputs = InputProcessor(served, Policy(served, None, True, None), 16)
        reason = {"declined": "content_filter", "cut": "content_filter"}.get
        answers = [
            (Ending(reason(outcome, "stop"), text, 1, [(2, own) for own in taken], [], outcome, False), 1.0)
            for text, outcome, *taken in replies
        ]
        row = comparing.row(inputs, "Hi", concept, answers)
        return show(comparing.page([row], concept, "tiny", ""), **options)

    return page_of


def test_declined_cut_and_masked_replies_are_labelled_and_counted(chatty, page_of):
    request = TakenBack("", "", "only", "request")
    page = page_of(chatty.concept, [("A b", "masked"), ("A c", "cut"), ("No.", "declined", request)])
    notes = ["Masked.", "Cut short.", "Declined. The request is on none of the allowed topics."]
    assert [card.locator(".note").text_content() for card in page.locator(".reply").all()] == notes
    for place, name in enumerate(["Masked", "Cut", "Declined"]):
        counts = page.locator("#totals tr", has_text=name).locator("td").all_text_contents()
        assert counts == [f"{int(own == place)} of 1" for own in range(3)]


def test_what_was_taken_back_has_no_control_token_and_is_not_copied(chatty, page_of):
    taken = TakenBack(f"almonds{chatty.tokenizer.eos_token}", "almonds", "edible_nut.n.01", "member")
    page = page_of(chatty.concept, [("A", "unchanged")] * 2 + [("A fig", "rewritten", taken)])
    assert page.locator(".reply del").text_content() == "almonds"
    page.keyboard.press("Tab")
    assert page.inner_text("#tip") == "“almonds” counts as “edible nut”."
    page.locator(".reply p").last.select_text()
    page.keyboard.press("Control+C")
    assert copied(page).strip() == "A fig"


def test_a_reason_opens_and_closes_by_keyboard_and_by_touch(chatty, page_of):
    concept = -chatty.space.from_words(["dog", "cat"], name="pets")
    page = page_of(concept, [("A dog and a cat", "unchanged")] * 3, **PHONE)
    tip, dog, cat = page.locator("#tip"), *(f"“{word}” is banned by the rule “pets”." for word in ("dog", "cat"))
    for key, reason in [("Tab", dog), ("ArrowRight", cat), ("Escape", None), ("Tab", dog)]:
        page.keyboard.press(key)
        assert (tip.inner_text() if tip.is_visible() else None) == reason
    for elsewhere in ("h1", "#tip"):
        page.locator(".reply mark").nth(1).tap()
        assert tip.is_visible() and tip.inner_text() == cat and page.evaluate(FITS)
        page.tap(elsewhere)
        assert tip.is_hidden()
