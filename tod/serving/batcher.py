"""Micro-batching: turns that arrive while the model is busy are decoded together as soon as it is free."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

_LULL_SECONDS = 0.003
_MOST_LULLS = 10


class Batcher(Generic[Job, Result]):
    def __init__(self, work: Callable[[Sequence[Job]], Sequence[Result]], size: int) -> None:
        self._work, self._size = work, size
        self._thread = ThreadPoolExecutor(1, "model")  # always the same one: torch keeps a team per thread
        self._waiting: list[tuple[Job, asyncio.Future[Result]]] = []
        self._draining: asyncio.Task[None] | None = None
        self._last_size = 0

    async def submit(self, job: Job) -> Result:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((job, future))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await future

    async def _drain(self) -> None:
        while self._waiting:
            await self._linger()
            batch, self._waiting = self._waiting[: self._size], self._waiting[self._size :]
            self._last_size = len(batch)
            await self._run(batch)

    async def _linger(self) -> None:
        """Under load, wait while turns keep arriving. A lone client never waits."""
        for _ in range(_MOST_LULLS if max(self._last_size, len(self._waiting)) > 1 else 0):
            count = len(self._waiting)
            await asyncio.sleep(_LULL_SECONDS)
            if len(self._waiting) == count or count >= self._size:
                return

    async def _run(self, batch: list[tuple[Job, asyncio.Future[Result]]]) -> None:
        jobs, futures = zip(*batch, strict=True)
        try:
            results = await asyncio.get_running_loop().run_in_executor(self._thread, self._work, jobs)
        except Exception as error:
            if len(batch) > 1:  # one bad turn must not fail the others
                for one in batch:
                    await self._run([one])
            elif not futures[0].done():
                futures[0].set_exception(error)
            return
        for future, result in zip(futures, results, strict=True):
            if not future.done():
                future.set_result(result)
