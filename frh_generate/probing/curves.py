"""A text's scores token by token, as it reads after its prompt."""

from typing import TYPE_CHECKING, Any

from ..concepts.concept import Concept
from ..errors import ConceptError, check_texts
from .reader import Reader
from .scores import token_scores

if TYPE_CHECKING:
    import pandas

_COLUMNS = ["text", "position", "token", "concept", "correlation", "projection"]


def curves(reader: Reader, texts: Any, concepts: list[Concept], prompts: Any) -> "pandas.DataFrame":
    import pandas

    vocabulary, texts = reader.head.vocabulary, check_texts("text", texts)
    starts: list[list[int]] = [[]] * len(texts)
    own = reader.encode(texts)
    if prompts is not None:
        starts = vocabulary.encode(check_texts("prompt", prompts)) * (len(texts) if isinstance(prompts, str) else 1)
        own = [list(vocabulary.spell(text, "{}")) for text in texts]
    if len(starts) != len(texts):
        raise ConceptError(f"Got {len(starts)} prompts for {len(texts)} texts. Give one for each, or a single text.")
    ids = [start + text for start, text in zip(starts, own, strict=True)]
    kinds = [token_scores(reader, ids, concepts, unit) for unit in (True, False)]
    rows = [
        (number, position, token, concept.name, *(float(kind[number][len(start) + position, place]) for kind in kinds))
        for number, start in enumerate(starts)
        for position, token in enumerate(vocabulary.pieces(own[number]))
        for place, concept in enumerate(concepts)
    ]
    return pandas.DataFrame(rows, columns=_COLUMNS)
