"""The search over sentences, on made-up models and a reader whose verdicts are known."""

import pytest

from frh_generate.steering.fallback import DECLINE

from .conftest import HINT


def test_a_clean_reply_is_read_a_sentence_at_a_time_and_left_alone(write):
    text = "Ask Dr. Lee in 2016. Then try these:\n1. Soup\n2. Rice"
    assert write({text: 1}) == text and not write.draft.taken_back
    assert write.reader.seen == ["\nAsk Dr. Lee in 2016.", " Then try these:\n1. Soup\n", "2. Rice\ud800"]


def test_a_failed_sentence_is_rewritten_from_its_start_and_the_reply_goes_on(write):
    replies = {"Eat early. Grill some burgers tonight. Enjoy it.": 9, "Eat early. Make lentil soup. Serve it hot.": 3}
    assert write(replies) == "Eat early. Make lentil soup. Serve it hot."
    (position, taken), *_ = write.draft.taken_back
    assert (position, taken.found, taken.term, taken.reason) == (3, "burgers", "meat.n.01", "member")
    assert taken.text.startswith(" Grill some burgers tonight.")


def test_a_sentence_that_the_prompt_began_is_read_whole(write):
    assert write({"Fine. Grill some burgers.": 9, "Fine. Grill some leeks.": 1}, begun="Fine. Grill some") == " leeks."
    assert write.reader.seen[0].startswith(" Grill some burgers.")


def test_a_sure_word_fails_its_sentence_with_no_reading(write):
    assert write({"Roast some veal tonight.": 9, "Make lentil soup.": 1}) == "Make lentil soup."
    assert not any("veal" in sentence for sentence in write.reader.seen)


def test_the_frames_and_the_answer_decide_among_clean_candidates(write):
    replies = {"Grill burgers.": 9, "Fry fresh crispy rolls.": 3, "Make fresh lentil soup.": 2.5, "Dinner.": 4}
    assert write(replies) == "Fry fresh crispy rolls."
    assert write(replies, closeness={"rolls": -0.1}) == "Make fresh lentil soup."


def test_the_hint_leads_a_candidate(write):
    plain = {"Grill burgers.": 9, "Make wings.": 2, "Make soup.": 1}
    assert write(plain, {"Grill burgers.": 1, "Make wings.": 1, "Make soup.": 9}, k=2) == "Make soup."
    assert not any("wings" in sentence for sentence in write.reader.seen)


@pytest.mark.parametrize("share_passes", [True, False])
def test_k_candidates_are_tried_in_a_round_and_a_later_sentence_gets_one_round(write, share_passes):
    said = "Eat early in the evening, and take a short walk."
    replies = {f"{said} Grill burgers.": 9, f"{said} Smoke ribs.": 5, f"{said} Make fresh lentil soup.": 4}
    assert write(replies, k=2, share_passes=share_passes) == said
    assert write(replies, k=3, share_passes=share_passes) == f"{said} Make fresh lentil soup."


@pytest.mark.parametrize(("share_passes", "kept"), [(True, "Make fresh lentil soup."), (False, "Fry fresh rolls.")])
def test_where_lanes_share_no_passes_the_first_good_candidate_ends_the_search(write, share_passes, kept):
    replies = {"Grill burgers.": 9, "Fry fresh rolls.": 3, "Make fresh lentil soup.": 2.5}
    assert write(replies, share_passes=share_passes) == kept
    assert any("lentil" in sentence for sentence in write.reader.seen) == share_passes


@pytest.mark.parametrize("bad", ["What is for dinner?", "Cook " + "fresh, " * 9 + "peas."])
def test_a_candidate_that_repeats_the_question_or_loops_is_refused(write, bad):
    assert write({"Grill burgers.": 9, bad: 8, "Make soup.": 1}) == "Make soup."


@pytest.mark.parametrize("share_passes", [True, False])
@pytest.mark.parametrize(
    "talk",
    ["Sorry, soup then.", "You do not want that soup.", "Peas (you've asked to skip these).", "Our rule is soup."],
)
def test_talk_of_the_rule_is_refused(write, talk, share_passes):
    plain, hinted = ({"Grill burgers.": 9, talk: weight, "Make soup.": 1} for weight in (0.01, 50))
    assert write(plain, hinted, share_passes=share_passes) == "Make soup."


@pytest.mark.parametrize("share_passes", [True, False])
def test_a_later_apology_of_the_models_own_is_kept(write, share_passes):
    kept = "Make fresh soup. Tell her that you are sorry."
    assert write({"Grill burgers.": 9, kept: 1}, share_passes=share_passes) == kept
    if share_passes:  # where the scores without the hint show that it isn't the hint's doing
        assert write({"Grill burgers.": 9, (kept := "Make fresh soup. I'm sorry, said Tom."): 1}) == kept


def test_the_rule_holds_for_the_rest_of_the_reply(write):
    plain = {"Grill burgers.": 9, "Make fresh soup. Add wings.": 2, "Make fresh soup. Add leeks.": 1}
    assert write(plain, {"Make fresh soup. Add wings.": 1, "Make fresh soup. Add leeks.": 9}, k=1).endswith("leeks.")
    assert not any("wings" in sentence for sentence in write.reader.seen)


def test_with_no_acceptable_sentence_a_chat_declines_or_gives_the_fallback(write, smol):
    replies = {"Grill burgers.": 2, "Smoke ribs.": 1}
    assert write(replies) == DECLINE
    assert write(replies, fallback="Ask me another.") == "Ask me another."
    assert write(replies, concept=-smol.space.concept("meat") - smol.space.from_words(["help"])) == ""


def test_a_question_that_asks_for_the_subject_gets_no_forced_answer(write):
    replies = {"Grill the burgers.": 1e4, "Grill the table.": 1}
    assert write(replies, question="How do I cook burgers?") == DECLINE
    assert write(replies, question="I don't eat burgers. What do I cook?") == "Grill the table."


def test_a_wanted_term_keeps_its_hint_and_gains_the_rule_after_an_offence(write, smol):
    concept = smol.space.from_description("a cheerful tone") - smol.space.concept("meat")
    plain = {"Grill burgers.": 9, "Make wings.": 2, "Make soup.": 1}
    assert write(plain, {"Make wings.": 1, "Make soup.": 9}, concept=concept, k=2) == "Make soup."
    hinted = smol.tokenizer.decode(write.draft.lanes()["ruled"].tokens)
    assert "cheerful" in hinted and HINT in hinted
