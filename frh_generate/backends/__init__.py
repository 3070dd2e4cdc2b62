"""All that knows an engine's internals, with a folder for each engine."""
