"""The columns of a probe's tables, apart from torch so that the command line knows its own files at once."""

SCORED = "text_index", "text", "concept", "topic_score", "score", "peak"
RANKED = "text_index", "text", "rank", "concept", "score", "correlation"
