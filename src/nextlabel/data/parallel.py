"""Work on blocks in threads, a core each."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any, TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Job = TypeVar("Job")
Result = TypeVar("Result")

cores = cache(cpu_count)
# BLAS limits are process-wide: overlapping passes would restore each other's setting.
_one_pass_at_a_time = threading.Lock()


@lru_cache(maxsize=1)
def _controller(modules_loaded: int) -> Any:
    """Finding the BLAS libraries takes milliseconds, and only an import can add one."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def blas_on_one_thread() -> Iterator[bool]:
    """Yields False if a pass has seen to that already."""
    if not _one_pass_at_a_time.acquire(blocking=False):
        yield False
        return
    try:
        with _controller(len(sys.modules)).limit(limits=1):
            yield True
    finally:
        _one_pass_at_a_time.release()


def in_threads(work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    """Results in the jobs' order. A pass that starts within another runs on its own thread."""
    if len(jobs) > 1 and cores() > 1:
        with blas_on_one_thread() as is_outermost:
            if is_outermost:
                with ThreadPoolExecutor(min(cores(), len(jobs))) as threads:
                    return list(threads.map(work, jobs))
    return [work(job) for job in jobs]
