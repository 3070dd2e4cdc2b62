"""Loading, timing and summing up, for all the benchmarks."""
