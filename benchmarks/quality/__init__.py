"""The measure of steering quality. `python -m benchmarks.steering` runs it; a script can too:

bench = Bench("HuggingFaceTB/SmolLM2-135M-Instruct", half="tuning")
result = toward(bench, "balanced", k=4)
print(result, result.samples[0].flags)
"""

from .bench import Bench
from .results import Result, Sample
from .tasks import avoid, chat, contrast, long, pair, sampling, sweep, toward, words

__all__ = [
    "Bench",
    "Result",
    "Sample",
    "avoid",
    "chat",
    "contrast",
    "long",
    "pair",
    "sampling",
    "sweep",
    "toward",
    "words",
]
