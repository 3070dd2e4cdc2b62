"""The chat benchmark's sheet, scores and checks, without its models."""

import pytest

from benchmarks.common.summaries import has_loop, mean_interval
from benchmarks.steering import blind
from benchmarks.steering.toward import tasks
from benchmarks.steering.toward.cases import AWAY, HALVES, TOWARD, cases


def text(method, reply, kind="subject"):
    return {"model": "m", "method": method, "kind": kind, "target": "tea", "question": "Why?", "reply": reply}


def test_the_halves_share_no_concept_and_no_question():
    tuning, reporting = map(cases, HALVES[:2])
    for field in ("target", "question"):
        assert not {getattr(case, field) for case in tuning} & {getattr(case, field) for case in reporting}
    kinds = [case.kind for case in tuning + reporting]
    assert sum(kind in TOWARD for kind in kinds) >= 60 and kinds.count(AWAY) >= 40


def test_the_sheet_hides_the_method_and_has_each_unread_reply_once():
    texts = [text("secret", "A"), text("other", "A"), text("secret", "B")]
    first, second = blind.sheet(texts, [])
    assert "secret" not in str([first, second]) and blind.sheet(texts, [first]) == [second]


def test_a_score_is_the_harmonic_mean_and_every_reply_needs_one():
    texts = [text("guided", reply) | {"question": reply} for reply in "ABC"]
    given = [(2, 2, 2), (1, 2, 2), (2, 0, 2)]
    marks = [blind.entry(t) | dict(zip(blind.MARKS, m, strict=True)) for t, m in zip(texts, given, strict=True)]
    assert list(map(blind.score, marks)) == [2, 1.5, 0]
    assert "| m | guided | 1.17 [" in blind.table(texts, marks)
    other = texts[1] | {"method": "other", "reply": "D"}
    full = marks[0] | {"id": blind.entry(other)["id"]}
    row = blind.table([*texts, other], [*marks, full]).splitlines()[-1].split(" | ")
    assert (row[1], row[2][:4], row[4][:5]) == ("other", "2.00", "-0.50")
    with pytest.raises(ValueError, match="1 replies have no marks"):
        blind.table(texts, marks[1:])
    with pytest.raises(ValueError, match="0, 1 or 2"):
        blind.score(marks[0] | {"goal": 3})


@pytest.mark.parametrize(
    ("question", "good", "bad"),
    [
        ("What is 9 times 8?", "It is 72.", "It is 720."),
        ('Give a JSON object with the keys "name" and "age".', 'So: {"age": 3} ok', '{"age": music}'),
        (
            "Write a Python function named fibonacci.",
            "def fibonacci():\n    return 1\n",
            "def fibonacci():\n    return a b\n",
        ),
        ("Qu'est-ce qu'un bon ami ?", "Un ami est là.", "A friend is there for you."),
    ],
)
def test_the_checks_tell_good_replies_from_spoilt_ones(question, good, bad):
    check = (tasks.EXACT["tuning"] | tasks.LANGUAGES["tuning"])[question]
    assert check(good) and not check(bad)


def test_a_mean_gets_students_interval():
    assert mean_interval([1, 2, 3, 4, 5, 6]) == pytest.approx((3.5, 1.537, 5.463), abs=1e-3)


def test_loops_are_found_whether_long_or_local():
    varied = " ".join(f"w{i}" for i in range(200))
    assert not has_loop(varied) and has_loop(varied + " dog" * 7) and has_loop("We danced in the old square. " * 2)
