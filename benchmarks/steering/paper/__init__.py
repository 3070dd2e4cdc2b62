"""The experiments of the Frame Representation Hypothesis paper. `python -m benchmarks.steering.paper` runs them."""
