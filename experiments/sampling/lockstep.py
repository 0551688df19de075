"""Runs code that asks for one value at a time so that its requests arrive in batches."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

import numpy as np


class LockstepPool:
    """A pool whose jobs each get a thread, and wait until all of them want a value.

    The batches do not depend on the threads' timing, so results are reproducible.
    """

    def __init__(self, batched: Callable[[np.ndarray], np.ndarray], size: int) -> None:
        self.size = size
        self._batched = batched
        self._threads = ThreadPoolExecutor(size)
        self._requests: SimpleQueue[tuple[np.ndarray, Future] | None] | None = None

    def value(self, point: np.ndarray) -> float:
        """The batched function at one point."""
        if self._requests is None:
            return self._batched(point[None])[0]
        answer: Future = Future()
        self._requests.put((point, answer))
        return answer.result()

    def map(self, function: Callable[[Any], Any], arguments: Iterable[Any]) -> list[Any]:
        """Call the function on at most `size` arguments."""
        requests = self._requests = SimpleQueue()
        jobs = [self._threads.submit(function, argument) for argument in arguments]
        for job in jobs:
            job.add_done_callback(lambda _: requests.put(None))
        answers: list[Future] = []
        running = len(jobs)
        try:
            while running:
                points, answers = [], []
                for _ in range(running):
                    if request := requests.get():
                        points.append(request[0])
                        answers.append(request[1])
                if running := len(points):
                    for answer, value in zip(answers, self._batched(np.array(points)), strict=True):
                        answer.set_result(value)
        except BaseException:
            # A thread that waited for ever would keep the process from exiting.
            for answer in answers:
                answer.cancel()
            while not all(job.done() for job in jobs):
                if request := requests.get():
                    request[1].cancel()
            raise
        finally:
            self._requests = None
        return [job.result() for job in jobs]

    def close(self) -> None:
        """End the threads."""
        self._threads.shutdown()

    def join(self) -> None:
        """Nothing is left to wait for after `close`."""
