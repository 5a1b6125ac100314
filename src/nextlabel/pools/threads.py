"""Work on blocks in threads, a core each."""

import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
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


def one_blas_thread() -> AbstractContextManager[Any]:
    return _controller(len(sys.modules)).limit(limits=1)


def in_threads(work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    """Results in the jobs' order. A pass that starts within another runs on its own thread."""
    if len(jobs) < 2 or cores() < 2 or not _one_pass_at_a_time.acquire(blocking=False):
        return [work(job) for job in jobs]
    try:
        with one_blas_thread(), ThreadPoolExecutor(min(cores(), len(jobs))) as threads:
            return list(threads.map(work, jobs))
    finally:
        _one_pass_at_a_time.release()
