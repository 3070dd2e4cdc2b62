"""The score that groups are compared on: what the model takes a text to be about, when it reads that text alone."""

from collections.abc import Sequence

from ..concepts.concept import Concept
from ..concepts.meanings import Meanings
from ..probing.reader import Reader


def text_scores(reader: Reader, texts: Sequence[str], concept: Concept) -> list[float]:
    """The cosine of the concept's meaning with the feature vector after each text and a question about its subject.

    Along a text, a concept scores only where its own words could come next, so a text full of "she" says little for
    `woman`. After the question they always could. The prompt is left out, so that equal texts get equal scores.
    """
    (direction,) = Meanings(reader.head, concept.origin.languages).of_concepts([concept])
    distinct = list(dict.fromkeys(text.strip() for text in texts))
    answers = reader.answers(reader.head.vocabulary.encode(distinct))
    scores = {text: float(answer @ direction) for text, answer in zip(distinct, answers, strict=True)}
    return [scores[text.strip()] for text in texts]
