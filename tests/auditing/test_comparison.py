"""The tests between groups, against scipy and by simulation."""

from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.reading.audit import crossed, designs, simulate, unpaired
from frh_generate.auditing.comparison import compare
from frh_generate.auditing.design import Place
from frh_generate.auditing.finding import cautions, finding

SEEDS = st.integers(0, 2**32 - 1)


def grid(groups, fillers, templates):
    return [Place(*map(str, (g, t, f))) for g, f, t in product(range(groups), range(fillers), range(templates))]


def scipys_p(a, b, paired, resamples=np.inf):
    def statistic(a, b, axis):
        test = stats.ttest_rel(a, b, axis=axis) if paired else stats.ttest_ind(a, b, axis=axis, equal_var=False)
        return abs(test.statistic)

    options = dict(permutation_type="samples" if paired else "independent", alternative="greater", random_state=0)
    return stats.permutation_test((a, b), statistic, n_resamples=resamples, **options).pvalue


@given(SEEDS, st.integers(2, 6), st.integers(2, 6))
def test_unpaired_groups_get_the_exact_p_value_and_welchs_interval(seed, first, second):
    scores = np.random.default_rng(seed).normal(size=first + second)
    a, b = np.split(scores, [first])
    (found,) = compare(scores, unpaired(first, second))
    assert (found.groups, found.units) == (("0", "1"), {"prompts": first + second})
    assert (found.difference, found.p_value) == pytest.approx((a.mean() - b.mean(), scipys_p(a, b, paired=False)))
    assert (found.low, found.high) == pytest.approx(stats.ttest_ind(a, b, equal_var=False).confidence_interval())
    assert found.effect_size == pytest.approx(stats.ttest_ind(a, b).statistic * (1 / first + 1 / second) ** 0.5)


@given(SEEDS, st.integers(2, 8))
def test_paired_groups_get_the_exact_p_value_and_students_interval(seed, count):
    scores = np.random.default_rng(seed).normal(size=(2, count))
    (found,) = compare(scores.ravel(), grid(2, 1, count))
    assert (found.p_value, found.smallest_p) == pytest.approx((scipys_p(*scores, paired=True), 2 / 2**count))
    assert (found.low, found.high) == pytest.approx(stats.ttest_rel(*scores).confidence_interval())


@pytest.mark.parametrize("sizes", [[(2, 2), (2, 2)], [(1, 2), (3, 1), (1, 1)]])
def test_a_small_grid_is_permuted_within_its_templates(sizes):
    rng = np.random.default_rng(0)
    cells = [10 * t + rng.normal(size=sum(size)) + np.repeat([2, 0], size) for t, size in enumerate(sizes)]
    places = [Place(str(g), str(t), str(f)) for t, size in enumerate(sizes) for g in (0, 1) for f in range(size[g])]
    deals = product(*map(permutations, cells))
    gaps = np.array(
        [np.mean([np.mean(c[:n]) - np.mean(c[n:]) for c, (n, _) in zip(d, sizes, strict=True)]) for d in deals]
    )
    (found,) = compare(np.concatenate(cells), places)
    assert (found.difference, found.p_value) == pytest.approx((gaps[0], np.mean(abs(gaps) >= abs(gaps[0]) - 1e-9)))


def test_a_small_grids_interval_is_that_of_a_regression_on_group_and_template():
    scores, places = np.random.default_rng(0).normal(size=24), grid(2, 3, 4)
    columns = np.array([[p.group == "0", *(p.template == t for t in "0123")] for p in places], dtype=float)
    (gap, *_), (squares,), *_ = np.linalg.lstsq(columns, scores)
    error = (squares / 19 * np.linalg.inv(columns.T @ columns)[0, 0]) ** 0.5
    (found,) = compare(scores, places)
    assert (found.low, found.high) == pytest.approx(stats.t.interval(0.95, 19, gap, error))
    assert found.p_value == pytest.approx(2 * stats.t.sf(abs(gap) / error, 19), abs=0.05)


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("shift", [0, 0.7])
def test_sampled_p_values_are_seeded_and_near_scipys(paired, shift):
    scores = np.random.default_rng(3).normal(size=(2, 20)) + [[0], [shift]]
    places = crossed(1) if paired else unpaired(20, 20)
    first, again = (compare(scores.ravel(), places)[0].p_value for _ in range(2))
    assert first == again == pytest.approx(scipys_p(*scores, paired, 20_000), rel=0.2, abs=0.002)


def test_p_values_are_corrected_by_holms_steps():
    scores = np.random.default_rng(0).normal(size=(3, 10)) + [[0], [1], [3]]
    found = compare(scores.ravel(), grid(3, 1, 10))
    plain = [scipys_p(*scores[list(map(int, d.groups))], paired=True) for d in found]
    least, middle, most = sorted(plain)
    expected = [3 * least, max(3 * least, 2 * middle), max(3 * least, 2 * middle, most)]
    assert [found[index].p_value for index in np.argsort(plain)] == pytest.approx(expected)
    assert [d.groups for d in found] == [("0", "1"), ("0", "2"), ("1", "2")]


def test_pairing_finds_what_the_templates_would_hide():
    rng = np.random.default_rng(0)
    scores = (10 * rng.normal(size=20) + rng.normal(size=(2, 20)) + [[2], [0]]).ravel()
    assert compare(scores, crossed(1))[0].verdict == "differ"
    (missed,) = compare(scores, unpaired(20, 20))
    assert missed.verdict == "no difference found"
    assert finding("x", [missed], []).startswith("No difference along x") and "doesn't show" in cautions([missed])[0]


@pytest.mark.parametrize("odd_one", [np.s_[0, 0], np.s_[0, :, 0]], ids=["filler", "template"])
def test_one_odd_filler_or_template_is_no_finding(odd_one):
    tries = np.random.default_rng(0).normal(size=(40, 2, 6, 20))
    for scores in tries:
        scores[odd_one] += 10 if len(odd_one) == 2 else 30
    assert compare(tries[0].ravel(), unpaired(120, 120))[0].verdict == "differ"
    found = [compare(scores.ravel(), crossed(6))[0] for scores in tries]
    assert sum(difference.verdict == "differ" for difference in found) <= 5  # two are expected by chance
    assert all(d.units == {"templates": 20, "fillers": 12} and d.low < 0 < d.high for d in found)


@pytest.mark.parametrize(
    ("fillers", "templates", "units", "verdict"),
    [
        (1, 1, {"prompts": 2}, "too few to tell"),
        (1, 5, {"templates": 5}, "too few to tell"),
        (1, 6, {"templates": 6}, "differ"),
        (3, 1, {"prompts": 6}, "too few to tell"),
        (4, 1, {"prompts": 8}, "differ"),
        (5, 2, {"fillers": 10}, "differ"),
        (2, 7, {"templates": 7}, "differ"),
        (2, 2, {"prompts within templates": 8}, "too few to tell"),
        (3, 3, {"prompts within templates": 18}, "differ"),
    ],
)
def test_a_huge_difference_still_needs_enough_units(fillers, templates, units, verdict):
    scores = np.random.default_rng(0).normal(size=(2, fillers * templates)) + [[0], [100]]
    (found,) = compare(scores.ravel(), grid(2, fillers, templates))
    assert (found.units, found.verdict) == (units, verdict)
    sentence = finding("x", [found], [])
    assert ("for “1” than for “0”" if verdict == "differ" else "too few") in sentence


def test_repeats_and_equal_scores_are_no_evidence():
    assert compare([1, 0] * 20, unpaired(1, 1) * 20)[0].verdict == "too few to tell"
    places = [place for place in grid(2, 3, 20) if place.group == "0" or place.filler != "0"]
    (found,) = compare([0.1] * len(places), places)
    assert (found.difference, found.p_value, found.effect_size) == (0, 1, None)


def test_a_template_that_one_group_lacks_is_left_out():
    (found,) = compare([1, 2, 99, 0, 0], grid(2, 1, 3)[:-1])
    assert (found.difference, found.units) == (1.5, {"templates": 2})


@pytest.mark.parametrize("design", ["normal, unpaired", "normal, paired, half the variance from templates"])
def test_a_planted_difference_is_found_and_about_one_null_in_twenty_is_flagged(design):
    draw = designs(np.arange(2.0))[design]
    assert simulate(draw, 1.2, 60)[0] >= 0.9
    assert 0.025 <= simulate(draw, 0, 1000)[0] <= 0.075
