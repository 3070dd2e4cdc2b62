"""The score that groups are compared on: what the model takes a text to be about, when it reads that text alone."""

from collections.abc import Sequence

import torch

from ..concepts.concept import Concept
from ..geometry.frames import unit_rows
from ..probing.reader import Reader

CUE = "\n\nThis text is about"


def text_scores(reader: Reader, texts: Sequence[str], concept: Concept) -> list[float]:
    """The cosine of the feature vector after each text and the cue with the weighted first rows of the terms.

    Along a text, a concept scores only where its own words could come next, so a text full of "she" says little for
    `woman`. After the cue they always could. The prompt is left out, so that equal texts get equal scores.
    """
    direction = unit_rows(torch.stack([weight * unit_rows(term.frame[0]) for weight, term in concept.terms]).sum(0))
    distinct = list(dict.fromkeys(text.strip() for text in texts))
    stretches = reader.stretches(reader.encode([text + CUE for text in distinct]), 1)
    scores = {distinct[stretch.text]: float(stretch.features[-1] @ direction) for stretch in stretches}  # the last wins
    return [scores[text.strip()] for text in texts]
