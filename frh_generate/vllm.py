"""Concept guidance in vLLM: `vllm serve MODEL --logits-processors frh_generate.vllm:ConceptProcessor`.

It is no entry point on purpose. Every vLLM loads those, and refuses to start if one has another version's interface.
"""

from typing import Any

try:
    from vllm.v1.worker.gpu.sample.logits_processor import LogitsProcessor
except ImportError as error:
    raise ImportError(
        'frh_generate.vllm needs vLLM 0.32 or later, with its Model Runner V2. Install the extra: ".[vllm]".'
    ) from error

from torch import Tensor

from .backends.vllm.batch import GuidedRows
from .backends.vllm.guides import Guides
from .backends.vllm.options import read_options
from .backends.vllm.saved import saved_files
from .space import ConceptSpace, builder_of

__all__ = ["ConceptProcessor"]

saved_files()  # vLLM imports this before it starts the engine, so requests can name only files that the engine checked


class ConceptProcessor(LogitsProcessor):
    """Guides each request by the `frh_` options in its `extra_args`. Only vLLM calls its methods."""

    def __init__(self, vllm_config: Any, req_states: Any) -> None:
        model = vllm_config.model_config
        hub = {"revision": model.revision, "token": model.hf_token, "cache_dir": vllm_config.load_config.download_dir}
        space = ConceptSpace.from_pretrained(model.model, **hub)
        self._batch = GuidedRows(Guides(builder_of(space), req_states.vocab_size, req_states.device), req_states)

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        read_options(sampling_params.extra_args)

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        return self._batch.admit(req_idx, sampling_params)

    def apply(self, logits: Tensor, ctx: Any) -> Tensor:
        self._batch.guide(logits, ctx)
        return logits
