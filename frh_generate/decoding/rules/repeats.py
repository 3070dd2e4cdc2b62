"""How far each token would repeat the text. A pushed text circles its subject, and greedy decoding then loops."""

import torch.nn.functional as F
from torch import Tensor

LONGEST = 8  # tokens of a repeated run that count
RECENT = 48  # tokens within which every repeat counts, however short
GRACE = 2  # tokens of a run that are free for older text, and for punctuation


def repeats(generated: Tensor, starts_word: Tensor) -> Tensor:
    """[B, V]: for each token, the length of the runs of earlier text that it would extend. `starts_word` is [V]."""
    before = F.pad(generated, (LONGEST, 0), value=-1).unfold(1, LONGEST, 1)
    runs = ((before[:, :-1] == before[:, -1:]) & (before[:, :-1] >= 0)).flip(-1).cumprod(-1).sum(-1).float()
    long_runs = (runs - GRACE).clamp(min=0)
    lately = runs.where(starts_word[generated], long_runs)[:, -RECENT:]
    total = runs.new_zeros(len(generated), len(starts_word)).scatter_add_(1, generated[:, -RECENT:], lately)
    return total.scatter_reduce_(1, generated, long_runs, "amax")
