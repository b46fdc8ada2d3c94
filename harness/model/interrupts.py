"""Other ways to stop a run. Each acts as Ctrl-C does, which cancels queries and drops scratch."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

from harness.model.problems import Problem

Result = TypeVar("Result")


@contextmanager
def terminated_like_ctrl_c() -> Iterator[None]:
    """A scheduler or a CI system stops a run with SIGTERM."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not on_main_thread or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def stoppable(work: Callable[[], Result], cancel: Callable[[], object]) -> Result:
    """Native code hears no Ctrl-C, so it runs on another thread while the main one listens."""
    if threading.current_thread() is not threading.main_thread():
        return work()
    results: list[Result] = []
    errors: list[BaseException] = []
    ended = threading.Event()

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)
        ended.set()

    thread = threading.Thread(target=run, daemon=True)
    try:
        thread.start()
        ended.wait()
    finally:
        while thread.is_alive() and not ended.is_set():  # Repeated, in case the work had not begun.
            cancel()
            ended.wait(0.05)
    if errors:
        raise errors.pop()
    return results[0]


def out_of_time(limit: timedelta) -> str:
    return f"It was stopped at its time limit. That is {limit.total_seconds():,g} s."


@contextmanager
def time_limit(limit: timedelta | None) -> Iterator[None]:
    """For the main thread. Once the time is up, whatever the block gave or raised is set aside."""
    if not limit:
        yield
        return
    is_up = False

    def interrupt(*_: object) -> None:
        nonlocal is_up
        is_up = True
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, limit.total_seconds())
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
        if is_up:
            raise Problem(out_of_time(limit))
