"""Work that is started inside `guided` is guided, whenever it runs."""

import asyncio
import contextvars
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from multiprocessing.pool import ThreadPool

import pytest
from transformers import pipeline
from transformers.pipelines.pt_utils import PipelineIterator

from frh_generate import ConceptError, guided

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


@pytest.mark.parametrize("how", ["directly", "to_thread", "executor", "thread"])
def test_each_task_follows_its_own_block_and_one_without_follows_none(rig, how):
    plain = rig.generate()

    async def call():
        if how == "thread":
            (thread := threading.Thread(target=lambda: results.append(rig.generate()))).start()
            return thread.join() or results.pop()
        if how == "executor":
            return await asyncio.get_running_loop().run_in_executor(None, rig.generate)
        return await asyncio.to_thread(rig.generate) if how == "to_thread" else rig.generate()

    async def task(block):
        with block:
            await all_are_open()
            tokens = await call()
            await all_are_open()
        return tokens

    async def all_are_open():
        if len(waiting := [*arrived, event := asyncio.Event()]) == 3:
            arrived.clear()
            [own.set() for own in waiting]
        else:
            arrived.append(event)
        await event.wait()

    async def main():
        blocks = [guided(rig.model, rig.space.from_words(words), rule="paper") for words in (["dog"], ["tea"])]
        return await asyncio.gather(*map(task, [*blocks, nullcontext()]))

    results, arrived = [], []
    expected = [rig.expected(words=["dog"]), rig.expected(words=["tea"]), plain]
    assert asyncio.run(main()) == expected and len(set(map(str, expected))) == 3


def test_a_task_that_is_started_inside_a_block_is_guided_after_it(rig):
    async def call():
        return rig.generate()

    async def main():
        with guided(rig.model, rig.concept, rule="paper"):
            inside = asyncio.create_task(call())
        return await asyncio.gather(inside, asyncio.create_task(call()))

    assert asyncio.run(main()) == [rig.expected(), rig.generate()]


def test_a_thread_from_outside_follows_the_only_block_and_raises_between_two(rig):
    jobs, results, opened, done = queue.Queue(), queue.Queue(), threading.Event(), threading.Event()

    def work():
        while jobs.get(timeout=60):
            try:
                results.put(rig.generate())
            except ConceptError as error:
                results.put(str(error))

    def other():
        if opened.wait(60):
            with guided(rig.model, rig.concept, rule="authors"):
                jobs.put(True)
                done.wait(60)

    threads = [threading.Thread(target=target) for target in (work, other)]
    [thread.start() for thread in threads]
    with guided(rig.model, rig.concept, rule="paper"):
        jobs.put(True)
        alone = results.get(timeout=60)
        opened.set()
        between = results.get(timeout=60)
    done.set(), jobs.put(False)
    [thread.join() for thread in threads]
    assert alone == rig.expected() and "there is no telling" in between


@pytest.mark.parametrize("in_new_contexts", [True, False])
def test_a_generator_keeps_its_block_wherever_it_goes_on(rig, in_new_contexts):
    """A web framework runs each step of a streamed response in a pool, in a new copy of the context."""

    def stream(rule):
        with guided(rig.model, rig.concept, rule=rule), ThreadPoolExecutor(1) as own:
            yield
            yield rig.generate(), own.submit(rig.generate).result()

    def step(own):
        return pool.submit(contextvars.Context().run, next, own, None).result() if in_new_contexts else next(own, None)

    with ThreadPoolExecutor(1) as pool:
        steps = list(map(step, [stream("paper"), stream("authors")] * 3))
    assert steps[2:4] == [(rig.expected(),) * 2, (rig.expected(rule="authors"),) * 2]


def test_a_pool_that_takes_no_block_along_is_never_unguided_inside_a_task(rig):
    async def main():
        with guided(rig.model, rig.concept), ThreadPool(1) as pool:
            return pool.apply(rig.generate)

    with pytest.raises(ConceptError, match="there is no telling"):
        asyncio.run(main())
