"""Counts of tasks and the time left: a live line on a terminal, plain lines elsewhere."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.live import Live
from rich.text import Text

from orchestrator.tasks import Task

_REFRESH_SECONDS = 0.25
# Plain lines come at most this often, and at least this often while nothing changes.
_PLAIN_SECONDS = 5.0
_HEARTBEAT_SECONDS = 60.0
_MOST_REPORTS = 3


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


class Progress:
    """Follows the tasks that a runner has been asked for."""

    def __init__(self, console: Console | None = None) -> None:
        self.console = console or Console(stderr=True)
        self.counts: Counter[str] = Counter()
        self._unfinished: Counter[str] = Counter()
        self._running: dict[Task, float] = {}
        self._spent: defaultdict[str, float] = defaultdict(float)
        self._timed: Counter[str] = Counter()
        self._started = time.monotonic()

    def queue(self, task: Task) -> None:
        """Note a task that has to run."""
        self._unfinished[task.type.name] += 1

    def start(self, task: Task) -> None:
        """Note that an actor has taken a task."""
        self._running[task] = time.monotonic()

    @contextmanager
    def running(self, task: Task) -> Iterator[None]:
        """`start`, undone if the actor dies and the task has to wait again."""
        self.start(task)
        try:
            yield
        except Exception:
            del self._running[task]
            raise

    def finish(self, task: Task, outcome: str) -> None:
        """Note the end of a queued task: computed, failed or blocked."""
        self._unfinished[task.type.name] -= 1
        self.counts[outcome] += 1
        started = self._running.pop(task, None)
        if outcome == "computed" and started is not None:
            self._spent[task.type.name] += time.monotonic() - started
            self._timed[task.type.name] += 1

    def seconds_left(self) -> float | None:
        """From the mean time of each kind of task, without the kinds that have yet to start."""
        means = {name: self._spent[name] / count for name, count in self._timed.items()}
        if not self._running or any(task.type.name not in means for task in self._running):
            return None
        work = sum(means[name] * self._unfinished[name] for name in means)
        longest = 0.0
        for task, started in self._running.items():
            done = min(time.monotonic() - started, means[task.type.name])
            work = work - done
            longest = max(longest, means[task.type.name] - done)
        return max(work / max(len(self._running), 1), longest)

    def line(self) -> str:
        """The state in one line."""
        counts = self.counts
        unfinished = self._unfinished.total()
        parts = [
            f"{counts['computed'] + counts['cached']}/{counts.total() + unfinished} tasks done"
        ]
        shown = {**counts, "running": len(self._running)}
        parts += [f"{count} {name}" for name, count in shown.items() if count]
        parts.append(f"{_clock(time.monotonic() - self._started)} elapsed")
        if unfinished:
            if (left := self.seconds_left()) is None:
                parts.append("time left not known yet")
            else:
                all_timed = (+self._unfinished).keys() <= self._timed.keys()
                parts.append(f"{'about' if all_timed else 'at least'} {_clock(left)} left")
        return ", ".join(parts)

    def say(self, text: str) -> None:
        """Print a line as it is, above the live one."""
        self.console.print(Text(text), soft_wrap=True)

    async def show_reports(self, read: Callable[[Task], str | None]) -> None:
        """Until cancelled, print what the tasks that have run longest say of their own progress."""
        while True:
            await asyncio.sleep(_HEARTBEAT_SECONDS)
            running = sorted(self._running, key=self._running.__getitem__)
            for task in [task for task in running if task.type.resumable][:_MOST_REPORTS]:
                if text := await asyncio.to_thread(read, task):
                    self.say(f"{task.type.name}: {text}")

    async def show(self) -> None:
        """Display the state until cancelled."""
        if self.console.is_terminal:
            with Live(console=self.console, auto_refresh=False, transient=True) as live:
                while True:
                    live.update(Text(self.line()), refresh=True)
                    await asyncio.sleep(_REFRESH_SECONDS)
        last_state = None
        last_time = 0.0
        while True:
            await asyncio.sleep(_PLAIN_SECONDS)
            state = self.counts.total(), self._unfinished.total(), len(self._running)
            if state != last_state or time.monotonic() - last_time > _HEARTBEAT_SECONDS:
                self.say(self.line())
                last_state = state
                last_time = time.monotonic()
