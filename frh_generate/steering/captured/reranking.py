"""What the candidates' feature frames say of where each would lead, on the device."""

from torch import Tensor

from ..balanced.lexis import NEAR_FROM
from ..balanced.reranking import LOOK
from .matching import Seen
from .tables import GuideTables
from .words import WANTED


def frame_gains(hidden: Tensor, seen: Seen, pressure: Tensor, tables: GuideTables) -> Tensor:
    """[B, k] nats, as in `balanced.reranking`. `seen` has a row for each candidate."""
    deviations = tables.deviations(hidden)
    gains, depth = LOOK * (pressure[:, None] * deviations[..., 0]).sum(2), deviations.shape[3]
    sequels = tables.words.sequels(seen.text)
    has_ended = seen.ended[:, WANTED].flatten(1).any(1, keepdim=True)
    counts = sequels.is_real & ~has_ended & (sequels.is_readable | seen.text.is_pending[:, None])
    fits = deviations.flatten(0, 1).flatten(1).gather(1, sequels.terms * depth + sequels.places.clamp(max=depth - 1))
    short = (NEAR_FROM - fits.where(counts, -float("inf")).amax(1)).clamp(min=0)
    opens = counts.any(1) & ~(counts & (sequels.places != 1)).any(1)
    return (gains - LOOK * pressure.amax(1, keepdim=True) * short.where(opens, 0).view_as(gains)).float()
