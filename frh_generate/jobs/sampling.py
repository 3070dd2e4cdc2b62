"""Sampling in which a row's text depends on its own seed alone."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

from transformers import MinPLogitsWarper, TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from ..backends.hf.generation.choosing import KeyedSampling
from ..errors import ConceptError, whole_number
from ..steering.options import check_temperature


class Sampling:
    """Checked options. At temperature 0, decoding is greedy."""

    def __init__(self, temperature: float | None, top_k: int | None, top_p: float | None, min_p: float | None) -> None:
        check_temperature(temperature)
        for name, value in (("top_p", top_p), ("min_p", min_p)):
            if value is not None and not (isinstance(value, Real) and 0 <= value <= 1):
                raise ConceptError(f"{name} must be from 0 to 1, got {value!r}.")
        top_p, min_p = (None if value is None else float(value) for value in (top_p, min_p))
        top_k = None if top_k is None else whole_number("top_k", top_k, 0)
        if temperature is None:
            temperature = 0 if (top_k, top_p, min_p) == (None, None, None) else 1
        self.settings = {"temperature": float(temperature), "top_k": top_k, "top_p": top_p, "min_p": min_p}
        truncations = ((TopKLogitsWarper, top_k or None), (TopPLogitsWarper, top_p), (MinPLogitsWarper, min_p))
        self.warpers: list[Any] = [TemperatureLogitsWarper(float(temperature))] if temperature else []
        self.warpers += [kind(value) for kind, value in truncations if temperature and value is not None]  # type: ignore[arg-type]

    def processors(self, seed: int, indices: Sequence[int]) -> list[KeyedSampling]:
        """For greedy decoding of the rows with these indices in the data set."""
        return [KeyedSampling(self.warpers, [(seed, index) for index in indices])] if self.warpers else []
