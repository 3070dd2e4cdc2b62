"""Defaults and limits, apart from torch so that the command line can apply them at once."""

HOST, PORT = "127.0.0.1", 8000
KEY, ENGINE_KEY = "FRH_API_KEY", "FRH_ENGINE_KEY"  # environment variables
NEW_TOKENS, BATCH_SIZE, QUEUE, MAX_QUEUE = 1024, 8, 64, 1024
MAX_BODY, BODY_SECONDS = 1_000_000, 30  # bytes of a request, and the time in which they must arrive
GRACE = 10  # seconds that open replies have, once the server is told to stop
MAX_CHOICES = 8  # replies to one request
MAX_STOPS, MAX_STOP = 16, 200
MAX_ENTRIES = 8  # under one key of a request's guidance, apart from its lists of words
MAX_TERMS = 16
MAX_PATTERN = 200  # characters
MAX_CHECKED, MAX_CHECKS = 20_000, 64  # characters in one call of /v1/check, and texts
MAX_OWN_LESSONS = 16  # examples and counterexamples in a request's policy
INTERVENTIONS = "frh_generate.interventions"  # the name of a logger
MAX_COMPARED = 2000  # prompts
COMPARED = "prompt", "method", "reply", "found", "missing", "changed", "taken_back", "seconds"
