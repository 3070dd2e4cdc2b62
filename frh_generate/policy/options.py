"""A policy's limits, apart from pydantic so that the command line starts at once."""

MAX_LENGTH = 200_000  # characters of its file
MAX_DEPTH = 4  # the policy, its rules, a rule, and one of that rule's lists
MAX_RULES, MAX_TOPICS = 1000, 8
MAX_LESSONS, MAX_LESSON = 50, 1000  # examples or counterexamples of one rule, and the characters of each
MAX_NAME, MAX_FALLBACK = 100, 2000  # characters
