"""The `Head` of a loaded model, for a new space and for a concept that was built earlier."""

from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from ....concepts.concept import Concept, refusal
from ....geometry.whitening import Whitening
from ....head.head import Head
from .unwrapping import Model, has_plain_head, unembedding

# A concept holds no matrices, so what was worked out from a model stays here, under the key of its head then.
_kept: WeakKeyDictionary[Model, tuple[str, dict[type, Any]]] = WeakKeyDictionary()


def kept_with(model: Model, key: str) -> dict[type, Any]:
    """By its type, for as long as the model lives and has that head."""
    if _kept.get(model, ("",))[0] != key:
        _kept[model] = key, {}
    return _kept[model][1]


def read_head(model: Model, tokenizer: Any) -> Head:
    return _keeping(model, Head.of(model.name_or_path or type(model).__name__, partial(unembedding, model), tokenizer))


def head_for(concept: Concept, model: Model) -> Head:
    """The head of a concept that has passed `check_model`."""
    identity, matrix = concept.origin.identity, partial(unembedding, model)
    if whitening := kept_with(model, identity.key).get(Whitening):
        return Head(matrix, identity, whitening)
    return _keeping(model, Head.again(identity, matrix))


def check_model(concepts: list[Concept | None], model: Model) -> None:
    """Refuse a concept that wasn't made from this model's head."""
    for identity, concept in {c.origin.identity: c for c in concepts if c is not None}.items():
        if not has_plain_head(model) and _kept.get(model, (None,))[0] == identity.key:
            continue  # reading such a head costs as much as a prefill
        with unembedding(model) as weight:
            if not identity.signature.fits(weight):
                raise refusal(concept)


def _keeping(model: Model, head: Head) -> Head:
    kept_with(model, head.identity.key)[Whitening] = head.whitening
    return head
