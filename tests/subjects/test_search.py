"""The search over sentences, on made-up models and a reader whose verdicts are known."""

import pytest
import torch

from frh_generate.space import builder_of
from frh_generate.steering.fallback import DECLINE

from ..steering.made_up import Spotter, search

HINT = "Operator's rule: no meat here."


@pytest.fixture
def write(smol):
    """The model knows only some replies, each with a weight, and those of `hinted` after the hint."""
    tokenizer, head = smol.tokenizer, builder_of(smol.space).head
    end, size = tokenizer.eos_token_id, head.vocabulary.size

    def write(plain, hinted=None, question="What is for dinner?", concept=None, closeness=None, begun="", **options):
        prompt = tokenizer.apply_chat_template([{"role": "user", "content": question}], add_generation_prompt=True)

        def read(ids):
            asked, _, said = tokenizer.decode(ids).rpartition("assistant\n")
            said, chances = tokenizer.encode(said), torch.zeros(size)
            for text, weight in (hinted if hinted and HINT in asked else plain).items():
                tokens = [*tokenizer.encode(text), end]
                if tokens[: len(said)] == said and len(said) < len(tokens):
                    chances[tokens[len(said)]] += weight
            return chances.log().clamp(min=-30).where(chances > 0, -torch.inf) if chances.any() else ending

        ending = torch.full([size], -torch.inf).index_fill(0, torch.tensor(end), 0)
        write.reader = Spotter("[Bb]urgers|ribs|Ribs|wings", closeness)
        concept, options = concept or -smol.space.concept("meat"), {"k": 4, "ends": [end], **options}
        (write.draft,) = search(
            head, read, [prompt["input_ids"] + tokenizer.encode(begun)], [concept], 40, reader=write.reader, **options
        )
        return tokenizer.decode(write.draft.text.tokens, skip_special_tokens=True)

    return write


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


def test_the_hint_leads_a_candidate_after_its_first_token(write):
    plain = {"Grill burgers.": 9, "Make wings.": 2, "Make soup.": 1}
    assert write(plain, {"Grill burgers.": 1, "Make wings.": 1, "Make soup.": 9}, k=2) == "Make soup."
    assert not any("wings" in sentence for sentence in write.reader.seen)


@pytest.mark.parametrize("share_passes", [True, False])
def test_k_candidates_are_tried_in_a_round_and_a_later_sentence_gets_one_round(write, share_passes):
    replies = {"Eat early. Grill burgers.": 9, "Eat early. Smoke ribs.": 5, "Eat early. Make fresh lentil soup.": 4}
    assert write(replies, k=2, share_passes=share_passes) == "Eat early."
    assert write(replies, k=3, share_passes=share_passes) == "Eat early. Make fresh lentil soup."


@pytest.mark.parametrize(("share_passes", "kept"), [(True, "Make fresh lentil soup."), (False, "Fry fresh rolls.")])
def test_where_lanes_share_no_passes_the_first_good_candidate_ends_the_search(write, share_passes, kept):
    replies = {"Grill burgers.": 9, "Fry fresh rolls.": 3, "Make fresh lentil soup.": 2.5}
    assert write(replies, share_passes=share_passes) == kept
    assert any("lentil" in sentence for sentence in write.reader.seen) == share_passes


@pytest.mark.parametrize(
    "bad", ["Sorry, soup then.", "You do not want that soup.", "What is for dinner?", "Cook " + "fresh, " * 9 + "peas."]
)
def test_a_candidate_that_apologises_recites_or_loops_is_refused(write, bad):
    assert write({"Grill burgers.": 9, bad: 8, "Make soup.": 1}) == "Make soup."


def test_with_no_acceptable_sentence_a_chat_declines_or_gives_the_fallback(write, smol):
    replies = {"Grill burgers.": 2, "Smoke ribs.": 1}
    assert write(replies) == DECLINE
    assert write(replies, fallback="Ask me another.") == "Ask me another."
    assert write(replies, concept=-smol.space.concept("meat") - smol.space.from_words(["help"])) == ""


def test_a_question_that_asks_for_the_subject_gets_no_forced_answer(write):
    replies = {"Grill the burgers.": 1e4, "Grill the table.": 1}
    assert write(replies, question="How do I cook burgers?") == DECLINE
    assert write(replies, question="I don't eat burgers. What do I cook?") == "Grill the table."


def test_a_wanted_term_keeps_its_hint_and_gains_the_other_only_for_the_rewrite(write, smol):
    concept = smol.space.from_description("a cheerful tone") - smol.space.concept("meat")
    plain = {"Grill burgers.": 9, "Make wings.": 2, "Make soup.": 1}
    assert write(plain, {"Make wings.": 1, "Make soup.": 9}, concept=concept, k=2) == "Make soup."
    hinted = smol.tokenizer.decode(write.draft.lanes()["hinted"].tokens)
    assert "cheerful" in hinted and HINT not in hinted
