"""The models of one run, each loaded when first needed, and the disk cache."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedModel

from .judges import Fluency, Meaning
from .sets import HALVES

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LARGE = "HuggingFaceTB/SmolLM2-360M-Instruct"


class Output(NamedTuple):
    text: str
    ended: bool  # by its own end token, not by the limit


class Bench:
    """A subject model, its judges, and one half of the sets. `limit` keeps each task's first few texts."""

    def __init__(
        self,
        model_name: str = SMALL,
        half: str = "tuning",
        *,
        judge: str | None = None,
        out: str | Path = "results/steering",
        limit: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.model_name = model_name
        self.half = half
        self.items = HALVES[half]
        self.judge_name = judge or (SMALL if model_name == LARGE else LARGE)
        self.out = Path(out)
        self.limit = limit
        self.device = device
        self.tokenizer = AutoTokenizer.from_pretrained(model_name, padding_side="left")
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token

    @cached_property
    def model(self) -> PreTrainedModel:
        return AutoModelForCausalLM.from_pretrained(self.model_name, dtype=torch.float32).to(self.device).eval()

    @cached_property
    def space(self) -> Any:
        from frh_generate import ConceptSpace  # here, so that the judges and baselines run without the package

        return ConceptSpace(self.model, self.tokenizer)

    @cached_property
    def meaning(self) -> Meaning:
        return Meaning()

    @cached_property
    def fluency(self) -> Fluency:
        return Fluency(self.judge_name, self.device)

    def remember(self, key: Any, compute: Callable[[], Any]) -> Any:
        """What `compute` returns, kept on disk as JSON. The key must hold all that the value depends on."""
        digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:24]
        path = self.out / "cache" / f"{digest}.json"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_suffix(f".{os.getpid()}")
            draft.write_text(json.dumps(compute()))
            draft.replace(path)
        return json.loads(path.read_text())

    def nll(self, contexts: Sequence[str], texts: Sequence[str]) -> list[float]:
        return self.remember(["nll", self.judge_name, contexts, texts], lambda: self.fluency.nll(contexts, texts))

    def generate(self, prompts: Sequence[str], *, chat: bool = False, seed: int = 0, **settings: Any) -> list[Output]:
        """Continue all the prompts in one left-padded `generate` call."""
        if chat:
            prompts = [as_chat(self.tokenizer, prompt) for prompt in prompts]
        inputs = self.tokenizer(list(prompts), padding=True, add_special_tokens=not chat, return_tensors="pt")
        model = self.model
        torch.manual_seed(seed)
        rows = model.generate(**inputs.to(model.device), pad_token_id=self.tokenizer.pad_token_id, **settings)
        rows = rows[:, inputs["input_ids"].shape[1] :].cpu()
        ended = torch.isin(rows, torch.tensor(model.generation_config.eos_token_id)).any(1).tolist()
        texts = self.tokenizer.batch_decode(rows, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        return [Output(*output) for output in zip(texts, ended, strict=True)]


def as_chat(tokenizer: Any, question: str) -> str:
    messages = [{"role": "user", "content": question}]
    return tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
