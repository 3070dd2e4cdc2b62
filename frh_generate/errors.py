"""The one exception that the package raises on purpose."""


class ConceptError(ValueError):
    """A request that frh_generate refuses. The message names the cause."""
