import torch
from hypothesis import given
from hypothesis import strategies as st

from frh_generate.geometry.whitening import eigen_roots, fit_whitening, iterated_roots

CPU = torch.device("cpu")


def head(seed, rows=2500, width=12, decades=2):
    """More rows than one chunk, off centre, and far from round."""
    generator = torch.Generator().manual_seed(seed)
    rotation = torch.linalg.qr(torch.randn(width, width, generator=generator)).Q
    return (torch.randn(rows, width, generator=generator) * torch.logspace(0, -decades, width)) @ rotation + 0.5


@given(st.integers(0, 2**31))
def test_token_vectors_are_white_and_meet_features_in_centred_logits(seed):
    weight, state = head(seed), head(seed + 1, rows=1)[0]
    whitening = fit_whitening(weight, CPU)
    tokens, logits = whitening.token_vectors(weight), weight @ state
    torch.testing.assert_close(tokens.T.cov(), torch.eye(12), atol=1e-3, rtol=0)
    torch.testing.assert_close(tokens @ whitening.features(state), logits - logits.mean(), atol=1e-3, rtol=0)
    direction = state / state.norm()
    expected = torch.cosine_similarity(tokens, direction[None])
    torch.testing.assert_close(whitening.cosines(weight, direction), expected, atol=1e-3, rtol=0)


def test_null_directions_are_dropped():
    weight = head(0)
    weight[:, 3] = 1
    tokens = fit_whitening(weight, CPU).token_vectors(weight)
    assert round(float(tokens.T.cov().trace()), 2) == 11
    assert iterated_roots(weight.double().T.cov()) is None


@given(st.integers(0, 2**31), st.integers(0, 3))
def test_iteration_gives_the_roots_that_decomposition_does(seed, decades):
    covariance = head(seed, decades=decades).double().T.cov()
    torch.testing.assert_close(iterated_roots(covariance.clone()), eigen_roots(covariance), atol=1e-5, rtol=1e-5)
