import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from frh_generate.geometry import frames

from ..oracle import cosine, nearest_frame

WIDTH = 24
seeds = st.integers(0, 2**31)
lengths = st.lists(st.integers(1, 4), min_size=1, max_size=6)


def words(seed, counts):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randn(count, WIDTH, generator=generator, dtype=torch.float64) for count in counts]


@given(seeds, lengths)
def test_a_concept_frame_is_the_orthonormal_polar_factor(seed, counts):
    given_words = words(seed, counts)
    frame = frames.concept_frame(given_words)
    np.testing.assert_allclose(frame @ frame.T, np.eye(max(counts)), atol=1e-9)
    np.testing.assert_allclose(frame, nearest_frame([word.numpy() for word in given_words]), atol=1e-9)


@given(seeds, lengths, st.floats(0.01, 10))
def test_no_other_frame_fits_the_words_better(seed, counts, distance):
    given_words = words(seed, counts)
    frame = frames.concept_frame(given_words)
    rival = torch.from_numpy(nearest_frame([(frame + distance * words(seed + 1, [len(frame)])[0]).numpy()]))

    def fit(candidate):
        return sum(float((word * candidate[: len(word)]).sum()) for word in given_words)

    assert fit(rival) < fit(frame)


@given(seeds, lengths, st.randoms(use_true_random=False))
def test_the_order_of_words_does_not_matter(seed, counts, random):
    given_words = words(seed, counts)
    shuffled = random.sample(given_words, len(given_words))
    torch.testing.assert_close(frames.concept_frame(shuffled), frames.concept_frame(given_words))


@given(seeds, st.integers(2, 4))
def test_the_order_of_tokens_does(seed, count):
    (word,) = words(seed, [count])
    assert frames.correlation(frames.concept_frame([word]), frames.concept_frame([word.roll(1, 0)])) < 1e-6


@given(seeds, st.sampled_from([0, 1e-9, 1e-4]))
def test_a_repeated_token_gives_a_finite_frame_with_no_invented_direction(seed, noise):
    token, other = words(seed, [1, 1])
    frame = frames.concept_frame([torch.cat([token, token + noise * other])])
    assert frame.shape == (2, WIDTH)
    assert torch.cosine_similarity(frame, token).min() > 0.999


@given(seeds)
def test_cancelled_rows_keep_their_place_inside_and_go_at_the_end(seed):
    shared, a, b = frames.concept_frame(words(seed, [3])).split(1)
    leading = frames.combined_frame([torch.cat([shared, a]), torch.cat([shared, b])], [1, -1])
    assert not leading[0].any()
    assert frames.row_count(leading) == 1
    torch.testing.assert_close(leading[1:], (a - b) / 2**0.5)
    assert len(frames.combined_frame([torch.cat([a, shared]), torch.cat([b, shared])], [1, -1])) == 1
    assert len(frames.combined_frame([a, a], [1, -1])) == 0


@given(seeds, st.integers(1, 4), st.integers(1, 4))
def test_correlation_is_symmetric_bounded_and_obeys_the_law_of_cosines(seed, rows_a, rows_b):
    a, b = words(seed, [rows_a, rows_b])
    value, scale = float(frames.correlation(a, b)), (rows_a * rows_b) ** 0.5
    assert value == pytest.approx(float(frames.correlation(b, a)))
    assert -1 <= value <= 1
    assert value == pytest.approx(sum(cosine(x, y) for x, y in zip(a.numpy(), b.numpy(), strict=False)) / scale)
    assert value == pytest.approx((rows_a + rows_b - float(frames.procrustes_distance(a, b)) ** 2) / (2 * scale))
    assert float(frames.correlation(a, -3 * a)) == pytest.approx(-1)
    assert float(frames.projection(a, b)) == pytest.approx(sum(x @ y for x, y in zip(a, b, strict=False)) / scale)


def test_a_feature_frame_holds_the_last_vectors_and_zeros_before_the_start():
    result = frames.feature_frames(torch.tensor([[1.0], [2.0], [3.0]]), rows=2)
    assert result[..., 0].tolist() == [[0, 1], [1, 2], [2, 3]]


def test_relative_rank_counts_independent_tokens():
    a, b = words(0, [1, 1])
    assert frames.relative_rank(torch.cat([a, b])) == 1
    assert frames.relative_rank(torch.cat([a, b, a, a + b])) == 0.5
