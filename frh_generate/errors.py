"""The one exception that the package raises on purpose."""

from numbers import Integral


class ConceptError(ValueError):
    """A request that frh_generate refuses. The message names the cause."""


def whole_number(name: str, value: object, least: int, most: int | None = None) -> int:
    """`value` as an int, if it is one within the bounds."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if number >= least and (most is None or number <= most):
            return number
    bounds = f"of at least {least}" if most is None else f"from {least} to {most}"
    raise ConceptError(f"{name} must be a whole number {bounds}, got {value!r}.")
