"""The experiments of the Frame Representation Hypothesis paper. `python -m benchmarks.paper` runs them."""
