"""Work that is started inside `guided` is guided, whenever it runs."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from transformers import pipeline
from transformers.pipelines.pt_utils import PipelineIterator

from frh_generate import guided

from .. import tiny
from ..rig import Rig


@pytest.fixture
def rig():
    """Afterwards, the model and the hooked classes are as they were."""
    own, before = Rig(tiny.build()), (threading.Thread.start, ThreadPoolExecutor.submit, PipelineIterator.__init__)
    yield own
    assert "generate" not in vars(own.model)
    assert before == (threading.Thread.start, ThreadPoolExecutor.submit, PipelineIterator.__init__)


def test_a_thread_that_calls_after_the_block_is_guided_and_no_other_is(rig):
    plain, results, called, go, end = rig.generate(), [], *(threading.Event() for _ in range(3))

    def late():
        go.wait(60)
        results.append(rig.generate())
        called.set()
        end.wait(60)

    with guided(rig.model, rig.concept, rule="paper"):
        (thread := threading.Thread(target=late)).start()
    go.set()
    called.wait(60)
    assert rig.generate() == plain
    end.set()
    thread.join()
    assert results == [rig.expected()] != [plain]


def test_a_worker_that_was_started_in_one_block_follows_the_block_of_a_later_job(rig):
    jobs, results = queue.Queue(), queue.Queue()

    def work():
        while jobs.get(timeout=60):
            results.put(rig.generate())

    with guided(rig.model, rig.concept, rule="paper"):
        (thread := threading.Thread(target=work)).start()
        jobs.put(True)
        first = results.get(timeout=60)
    with guided(rig.model, rig.space.from_words(["dog"]), rule="paper"):
        jobs.put(True)
        second = results.get(timeout=60)
    jobs.put(False)
    thread.join()
    assert first == rig.expected() != second == rig.expected(words=["dog"])


@pytest.mark.parametrize("is_warm", [False, True])
def test_a_pools_task_is_guided_and_its_next_is_not(rig, is_warm):
    plain, go = rig.generate(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result() if is_warm else None
        with guided(rig.model, rig.concept, rule="paper"):
            inside = pool.submit(lambda: go.wait(60) and rig.generate())
        outside = pool.submit(rig.generate)
        go.set()
        assert (inside.result(), outside.result()) == (rig.expected(), plain)


def test_a_pipelines_lazy_iterator_is_guided_if_it_was_made_inside(rig):
    pipe = pipeline("text-generation", rig.model, tokenizer=rig.tokenizer)
    options = dict(max_new_tokens=8, do_sample=False, return_tensors=True)
    before = pipe((prompt for prompt in tiny.PROMPTS), **options)
    with guided(rig.model, rig.concept, rule="paper"):
        inside = pipe((prompt for prompt in tiny.PROMPTS), **options)
    tokens = [[output[0]["generated_token_ids"][-8:] for output in outputs] for outputs in (inside, before)]
    assert tokens == [rig.expected(), rig.generate()]
