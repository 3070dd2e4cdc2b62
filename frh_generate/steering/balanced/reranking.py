"""What the candidates' feature vectors say of where each would lead."""

import torch
from torch import Tensor

from .state import State

LOOK = 2.0  # nats for each deviation of a frame score, at weight 1: it decides between candidates that both fit
REACH = 3.0  # nats at weight 1, within which nine in ten of the candidates lie that their frames would lift


def due(state: State) -> list[float]:
    """The weight with which each wanted term's frame counts. One that has words is better led by its hint."""
    terms = zip(state.target.toward, state.target.terms, strict=True)
    return [0 if term.words or state.is_held else weight for weight, term in terms]


def read_ahead(state: State | None, features: Tensor) -> Tensor:
    """[k, 2]: each candidate's frame score and gain, from the unit feature vectors [k, d] after them."""
    if state is None:
        return features.new_zeros(len(features), 2)
    wanted, avoided = (features @ rows.T for rows in state.target.first_rows)
    gains = LOOK * wanted @ features.new_tensor(due(state))
    return torch.stack([wanted.sum(1) - avoided.sum(1), gains], 1)
