"""The `Head` of a loaded model, for a new space and for a concept that was built earlier."""

from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from ....concepts.concept import Concept, refusal
from ....geometry.whitening import Whitening
from ....head.head import Head
from .unwrapping import Model, has_plain_head, unembedding

# A concept holds no matrices, so its whitening stays with the model, under the key of the head that it came from.
_whitenings: WeakKeyDictionary[Model, tuple[str, Whitening]] = WeakKeyDictionary()


def read_head(model: Model, tokenizer: Any) -> Head:
    return _kept(model, Head.of(model.name_or_path or type(model).__name__, partial(unembedding, model), tokenizer))


def head_for(concept: Concept, model: Model) -> Head:
    """The head of a concept that has passed `check_model`."""
    identity, matrix = concept.origin.identity, partial(unembedding, model)
    key, whitening = _whitenings.get(model, (None, None))
    if whitening and key == identity.key:
        return Head(matrix, identity, whitening)
    return _kept(model, Head.again(identity, matrix))


def check_model(concepts: list[Concept | None], model: Model) -> None:
    """Refuse a concept that wasn't made from this model's head."""
    for identity, concept in {c.origin.identity: c for c in concepts if c is not None}.items():
        if not has_plain_head(model) and _whitenings.get(model, (None,))[0] == identity.key:
            continue  # reading such a head costs as much as a prefill
        with unembedding(model) as weight:
            if not identity.signature.fits(weight):
                raise refusal(concept)


def _kept(model: Model, head: Head) -> Head:
    _whitenings[model] = head.identity.key, head.whitening
    return head
