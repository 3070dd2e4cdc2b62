"""The attention for long caches, against the formula in float64."""

import pytest
import torch

from frh_generate.backends.hf.tuning.attention import chunked_attention


@pytest.mark.parametrize("slots", [1088, 2048])
@pytest.mark.parametrize("offset", [0, 25, 200], ids=["small scores", "Qwen 2's", "beyond float16"])
@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 0.01), (torch.float16, 0.01), (torch.bfloat16, 0.02)])
def test_it_is_attention_however_large_the_scores(slots, offset, autocast, dtype, tolerance):
    """A bias that all keys share raises every score, and leaves their differences small."""
    random = torch.Generator().manual_seed(slots)
    query, key, value = (torch.randn(2, 3, n, 8, generator=random) for n in (5, slots, slots))
    query[..., :4], key[..., :4] = offset, offset
    query, key, value = query.to(dtype), key.to(dtype), value.to(dtype)
    mask = torch.where(value[:, :1, None, :, 0] > 0, 0, torch.finfo(dtype).min).to(dtype)
    expected = (0.7 * query.double() @ key.double().mT + mask).softmax(-1) @ value.double()
    with torch.autocast("cpu", enabled=autocast):
        found = chunked_attention(query, key, value, mask, 0.7)
    assert (found - expected).norm() / expected.norm() < tolerance
