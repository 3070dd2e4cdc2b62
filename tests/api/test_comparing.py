"""`frh compare` and the playground, in a real browser."""

import csv
import re

import pytest

from frh_generate.serving.models import InProcess

from ..browser import HOSTILE
from .conftest import root

PHONE = {"viewport": {"width": 360, "height": 700}}
FITS = "document.documentElement.scrollWidth <= innerWidth"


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


def test_the_playground_compares_under_the_servers_own_guidance(chatty, serve, browser):
    client = serve(-chatty.space.from_patterns(["[a-h]"]), key="sesame", most=16)
    page, problems = browser.new_page(**PHONE), []
    page.on("pageerror", problems.append)
    page.goto(root(client))
    page.fill("#question", HOSTILE)
    page.select_option("#job", "require")
    page.fill("#subject", "sun; <i>")
    page.fill("#key", "wrong")
    page.click("#send")
    page.wait_for_selector("#status:has-text('key is missing or wrong')")
    page.fill("#key", "sesame")
    page.click("#send")
    replies = (
        [reply.locator("p").first.text_content() for reply in page.locator(".reply").all()]
        if page.wait_for_selector(".row")
        else []
    )
    assert len(replies) == 3 and not re.search("(?i)[a-h]", "".join(replies)) and "<i>" in replies[2].lower()
    assert page.locator(".row h2").text_content() == HOSTILE and page.evaluate(FITS)
    assert "sun;" not in replies[2].lower() and "shows as […]" in page.inner_text("#own")
    assert not problems and not page.evaluate("window.broken")


def test_the_playgrounds_own_example_runs_on_the_default_model(smol, serve, browser):
    page = browser.new_page()
    page.goto(root(serve(model=InProcess(smol.model, smol.tokenizer), most=96)))
    for field in ("#question", "#subject"):
        page.fill(field, page.get_attribute(field, "placeholder"))
    page.click("#send")
    page.wait_for_selector(".row", timeout=120_000)
    plain, _, guided = page.locator(".reply").all()
    assert plain.locator("mark").count() and guided.locator("del").count() and not guided.locator("mark").count()
