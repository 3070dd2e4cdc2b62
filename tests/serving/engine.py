"""A small engine that calls a processor as vLLM does, with continuous batching, chunked prompts and drafts."""

import copy
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import torch

LONGEST = 128


def params(ends=(), **options):
    """The fields of `SamplingParams` that a processor may rely on."""
    return SimpleNamespace(
        extra_args={f"frh_{name}": value for name, value in options.items()} or None,
        all_stop_token_ids=set(ends),
        repetition_penalty=1.0,
        presence_penalty=0.0,
        frequency_penalty=0.0,
    )


@dataclass(eq=False)
class Request:
    prompt: list[int]
    params: SimpleNamespace
    steps: int
    forbidden: list[int] = field(default_factory=list)  # by an earlier stage, such as a grammar
    script: list[int] = field(default_factory=list)  # its first tokens, as if they were sampled
    written: list[int] = field(default_factory=list)
    scores: list[torch.Tensor] = field(default_factory=list)  # for each written token
    computed: int = 0
    is_guided: bool = False

    @property
    def text(self):
        return self.prompt + self.written

    @property
    def is_done(self):
        return len(self.written) >= self.steps or not self.params.all_stop_token_ids.isdisjoint(self.written[-1:])


class Engine:
    """`draft` gives a request's draft tokens. Rows come in a new order at every step."""

    def __init__(self, vllm, model, folder, slots=4, chunk=LONGEST, draft=lambda request: []):
        self.vllm, self.model, self.chunk, self.draft = vllm, model, chunk, draft
        self.states = vllm.LogitsProcRequestState(
            device=torch.device("cpu"),
            max_num_reqs=slots,
            vocab_size=model.config.vocab_size,
            all_token_ids=SimpleNamespace(gpu=torch.zeros(slots, LONGEST, dtype=torch.int32)),
            prompt_len=SimpleNamespace(np=np.zeros(slots, np.int32)),
            prefill_len=SimpleNamespace(np=np.zeros(slots, np.int32)),
            total_len=SimpleNamespace(gpu=torch.zeros(slots, dtype=torch.int32)),
        )
        config = SimpleNamespace(
            model_config=SimpleNamespace(model=str(folder), revision=None, hf_token=None),
            load_config=SimpleNamespace(download_dir=None),
        )
        self.processor = vllm.ConceptProcessor(config, self.states)
        self.free, self.running, self.waiting = list(range(slots)), {}, []
        self.random = np.random.default_rng(0)

    def run(self, requests, between=lambda: None):
        for request in requests:
            self.vllm.ConceptProcessor.validate_params(request.params)
        self.waiting += requests
        while self.waiting or self.running:
            self.step()
            between()
        return [request.written for request in requests]

    def preempt(self, slot, lost=0):
        """Its last `lost` tokens were still in flight, and are dropped."""
        request = self.running.pop(slot)
        kept = max(len(request.written) - lost, 0)
        request.written, request.scores, request.computed = request.written[:kept], request.scores[:kept], 0
        self.free.append(slot)
        self.waiting.append(request)

    def step(self):
        self._admit()
        rows = []  # the slot, the number of drafts read, and all the tokens read
        for slot in self.random.permutation(list(self.running)).tolist():
            request = self.running[slot]
            drafts = self.draft(request) if request.computed >= self.states.prefill_len.np[slot] else []
            request.computed = min(request.computed + self.chunk, len(request.text))
            rows += [(slot, n, request.text[: request.computed] + drafts[:n]) for n in range(len(drafts) + 1)]
        logits = torch.stack([self.logits(text) for _, _, text in rows])
        for row, (slot, _, _) in zip(logits, rows, strict=True):
            row[self.running[slot].forbidden] = -torch.inf
        for (slot, _, text), scores in zip(rows, self.processor.apply(logits, self.context(rows)), strict=True):
            if slot in self.running and text == self.running[slot].text:  # no part of a prompt, and no wrong draft
                self._write(slot, scores)

    @torch.no_grad()
    def logits(self, text):
        return self.model(torch.tensor([text]), use_cache=False).logits[0, -1]

    def context(self, rows):
        slots = [slot for slot, depth, _ in rows if not depth]
        return self.vllm.LogitsContext(
            expanded_idx_mapping=torch.tensor([slot for slot, _, _ in rows], dtype=torch.int32),
            idx_mapping=torch.tensor(slots, dtype=torch.int32),
            idx_mapping_np=np.array(slots, np.int32),
            expanded_local_pos=torch.tensor([depth for _, depth, _ in rows], dtype=torch.int32),
            input_ids=torch.tensor([text[-1] for _, _, text in rows], dtype=torch.int32),
            pos=torch.tensor([len(text) - 1 for _, _, text in rows]),
            seq_lens_upper_bound_np=np.array(list({slot: len(text) for slot, _, text in rows}.values())),
        )

    def _admit(self):
        admitted = []
        while self.waiting and self.free:
            slot, request = self.free.pop(), self.waiting.pop(0)
            self.running[slot] = request
            self.states.prompt_len.np[slot], self.states.prefill_len.np[slot] = len(request.prompt), len(request.text)
            request.is_guided = self.processor.add_request(slot, copy.deepcopy(request.params))
            admitted.append(slot)
        for slot in admitted:  # until now, the slot held the tokens of the request before
            self._commit(slot)
        self.processor.apply_staged_writes()

    def _write(self, slot, scores):
        request = self.running[slot]
        scripted = request.script[len(request.written) :]
        request.written.append(scripted[0] if scripted else int(scores.argmax()))
        request.scores.append(scores)
        request.computed = len(request.text) - 1
        self._commit(slot)
        if request.is_done:
            del self.running[slot]
            self.free.append(slot)

    def _commit(self, slot):
        text = self.running[slot].text
        self.states.all_token_ids.gpu[slot, : len(text)] = torch.tensor(text)
        self.states.total_len.gpu[slot] = len(text)
