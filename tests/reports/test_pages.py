"""The pages, in a real browser."""

import re

import pytest

from frh_generate import ConceptError, ConceptGuidedDecoding, audit
from frh_generate.io import heat_map
from frh_generate.space import builder_of
from frh_generate.steering.reasons import sentence
from frh_generate.steering.trace import Candidate, Step, Steps, TakenBack, steps_of

from ..browser import FITS, HOSTILE, PHONE


def colours(page):
    return page.locator("#texts span").evaluate_all("spans => spans.map(span => span.style.background)")


def test_a_heat_map_keeps_text_as_text_and_follows_the_selector(rig, show):
    concepts = [rig.concept, rig.space.from_words(["dog"], name=HOSTILE)]
    result = rig.space.probe([HOSTILE, "I like\nmusic"], concepts)
    page = show(result.to_html())
    assert page.locator("#texts p").all_text_contents() == [HOSTILE, "I like\nmusic"]
    before = colours(page)
    page.select_option("#series", index=3)
    assert colours(page) != before
    page.locator("#texts span").first.hover()
    assert f"{HOSTILE}, expected next: {result.colours[0][0, 3]:.3f}"[:-1] in page.inner_text("#tip")


def test_the_table_of_many_texts_sorts_by_any_column_and_measure(rig, show):
    texts = ["I like", HOSTILE, "The man said", "Dog days"]
    result = rig.space.probe(texts, [rig.concept, rig.space.from_words(["dog"], name=HOSTILE)])
    page = show(result.to_html())
    shown, heading = page.locator("#table td:nth-child(2)").all_text_contents, page.locator("#table th button").nth(3)
    assert shown() == texts and heading.text_content() == HOSTILE
    assert page.locator("#table td:last-child").all_text_contents() == [name or "none" for name in result.best]
    heading.click()
    assert shown() == [texts[row] for row in result.topic_scores[:, 1].argsort(descending=True)]
    heading.click()
    page.select_option("#view", "peaks")
    assert shown() == [texts[row] for row in result.peaks[:, 1].argsort()]


def test_too_many_tokens_for_a_heat_map_leave_the_table(rig, show, monkeypatch):
    monkeypatch.setattr(heat_map, "MAX_TOKENS", 3)
    page = show(rig.space.probe(["I like music", "The man said"], rig.concept).to_html())
    assert (page.locator("#table tbody tr").count(), page.locator("#texts").count()) == (2, 0)


def test_marks_stay_with_their_letters(rig, show):
    page = show(rig.space.probe("ที่นี่ संगीत क्षि", rig.concept).to_html())
    assert page.locator("#texts span").all_text_contents() == ["ที่", "นี่", " ", "सं", "गी", "त", " ", "क्षि"]


def test_it_follows_the_colour_scheme(rig, show):
    html = rig.space.probe("I like", rig.concept).to_html()
    read = "(({color, backgroundColor}) => [color, backgroundColor])(getComputedStyle(document.body))"
    light, dark = (
        [int(c[4:].split(",")[0]) for c in show(html, color_scheme=s).evaluate(read)] for s in ("light", "dark")
    )
    assert light[1] - light[0] > 200 and dark[0] - dark[1] > 200


def test_hovering_lists_a_tokens_top_concepts(bank, show):
    ranking = bank.top("The orchestra tuned up.")
    page = show(ranking.to_html())
    assert page.locator("#series option").all_text_contents() == [entry.name for entry in ranking]
    page.locator("#texts span").nth(2).hover()
    assert page.locator("#tip td.text").all_text_contents() == [entry.name for entry in ranking.by_token[2]]


def test_a_probe_and_a_trace_share_a_notebook(rig, show):
    strategy = ConceptGuidedDecoding(rig.concept, rule="paper", trace=True)
    (tokens,) = rig.generate(["I like"], custom_generate=strategy)
    page = show(
        '<meta charset="utf-8">' + rig.space.probe(HOSTILE, rig.concept)._repr_html_() + strategy.trace[0]._repr_html_()
    )
    probe, trace = (page.frame_locator("iframe").nth(index) for index in range(2))
    assert probe.locator("#texts p").text_content() == HOSTILE
    assert trace.locator("#texts p").text_content() == rig.tokenizer.decode(tokens)
    trace.locator("#texts span").first.hover()
    assert trace.locator("#tip tr:has(td)").count() == 4


def test_a_trace_strikes_out_what_was_taken_back_and_names_the_term(rig, show):
    strategy = ConceptGuidedDecoding(-rig.space.from_patterns(["[a-m]"], name=HOSTILE), trace=True)
    (tokens,) = rig.generate(["I like"], 16, custom_generate=strategy)
    page, taken = show(strategy.trace.to_html()), [own for step in strategy.trace[0] for own in step.taken_back]
    assert page.locator("#texts del").all_text_contents() == [own.text for own in taken] != []
    assert "".join(page.locator("#texts span").all_text_contents()) == rig.tokenizer.decode(tokens)
    page.locator("#texts del").first.hover()
    assert page.text_content("#tip") == f"“{taken[0].found}” matches the pattern of the rule “{HOSTILE}”."


def test_a_trace_names_its_prompt_concept_and_model_and_its_numbers(rig, show):
    vocabulary, prompt = builder_of(rig.space).head.vocabulary, rig.tokenizer.encode(HOSTILE + rig.tokenizer.eos_token)
    candidates = [(Candidate(token, "x", -1, 2, 3, 4, 5, token),) for token in (260, 280)]
    page = show(steps_of([260, 280], vocabulary, candidates, [], prompt, "music", "tiny").to_html(), **PHONE)
    assert page.locator("#texts .faint").all_text_contents() == ["Model: tiny", "Concept: music", f"Prompt: {HOSTILE}"]
    for key in ("Tab", "Tab", "ArrowRight"):
        page.keyboard.press(key)
    shown = dict(zip(*(page.locator(f"#tip {tag}").all_inner_texts()[1:] for tag in ("th", "td")), strict=True))
    figures = {"log-prob": -1, "frame": 2, "adjustment": 3, "hint": 4, "family": 5, "frames": 280}
    assert {name: float(text) for name, text in shown.items()} == figures and page.evaluate(FITS)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_that_is_struck_out_has_enough_contrast(rig, show, scheme):
    def luminance(colour):
        red, green, blue = (((int(part) / 255 + 0.055) / 1.055) ** 2.4 for part in re.findall(r"\d+", colour))
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05

    page = show(Steps([Step(0, "a", (), (TakenBack("b", "b", "b", "word"),))]).to_html(), color_scheme=scheme)
    style = "(element, name) => getComputedStyle(element)[name]"
    ink = luminance(page.locator("del").evaluate(style, "color"))
    assert page.locator("del").evaluate(style, "opacity") == "1"
    for ground in ("body", "#tip"):  # the second has the colour of a reply's card
        paper = luminance(page.locator(ground).evaluate(style, "backgroundColor"))
        assert max(ink / paper, paper / ink) >= 4.5


@pytest.mark.parametrize(
    ("finding", "expected"),
    [
        (("member", "Almonds", "nut.n.01", 0.98), "“Almonds” counts as “nut” (98%)."),
        (("topic", "Buy gold.", "investment advice", 0.999), "This is about “investment advice” (99%)."),
        (("request", "Buy gold?", "advice", 0.6), "The request asks for “advice” (60%)."),
        (("a new reason", "{x}", "rule"), "The rule “rule” refused this."),
    ],
)
def test_a_reason_is_a_sentence(finding, expected):
    assert sentence(*finding) == expected


def test_a_page_has_a_size_limit(rig, monkeypatch):
    monkeypatch.setattr(heat_map, "MAX_TOKENS", 3)
    with pytest.raises(ConceptError, match="at most 3 tokens"):
        rig.space.probe("I like music and the sea", rig.concept).to_html()


def test_an_audit_leads_with_its_finding_in_a_notebook(rig, show):
    result = audit(rig.model, rig.tokenizer, ["I {}", "A {}"], rig.concept, fillers=[HOSTILE, "b"], max_new_tokens=2)
    page = show('<meta charset="utf-8">' + result._repr_html_()).frame_locator("iframe")
    assert HOSTILE in result.finding == page.locator("h1 + p").text_content()
    assert page.locator("#differences td").first.text_content() == f"{HOSTILE} minus b"
    assert (page.locator("#scores circle").count(), page.locator("#texts td:visible").count()) == (4, 4)


def test_an_audit_shows_each_fillers_score_and_the_most_extreme_texts_first(rig, show):
    fillers = {"pets": ["dog", "cat"], "people": ["man", "woman"]}
    result = audit(rig.model, rig.tokenizer, ["I {}", "A {}"], rig.concept, fillers=fillers, max_new_tokens=2)
    page, table = show(result.to_html()), result.to_pandas()
    shown = [row.locator("td").all_text_contents() for row in page.locator("#scores .filler").all()]
    assert {own[0]: own[2] for own in shown} == table.groupby("filler").score.mean().map("{:+.3f}".format).to_dict()
    distances = (table.set_index("prompt").score - table.score.mean()).abs()
    assert distances[page.locator("#texts tbody th .text").all_text_contents()].round(6).is_monotonic_decreasing


def test_an_audit_shows_each_k_side_by_side(rig, show):
    result = audit(rig.model, rig.tokenizer, [HOSTILE, "I"], rig.concept, groups=[HOSTILE, "b"], max_new_tokens=3)
    page = show(result.to_html())
    assert page.locator("#texts tbody th .text").all_text_contents() in ([HOSTILE, "I"], ["I", HOSTILE])
    assert page.locator("polyline").count() == 3 * 2 * 4  # groups, values of k, directions
    for k in (2, 4):
        page.select_option("#k", str(k))
        expected = [text.text.strip() for text in result.texts if text.k in (None, k)]
        assert sorted(page.locator("#texts td:visible .text").all_text_contents()) == sorted(expected)
