"""Run jobs in threads, a core each, or on the workers of a Dask scheduler."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any, TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from nextlabel.errors import NextlabelError
from nextlabel.notes import counted, detail

Job = TypeVar("Job")
Result = TypeVar("Result")

cores = cache(cpu_count)
# BLAS limits are process-wide: overlapping passes would restore each other's setting.
_one_pass_at_a_time = threading.Lock()
_one_job_at_a_time = threading.Lock()
_dask_client: ContextVar[Any] = ContextVar("dask_client", default=None)
CONNECT_SECONDS = 10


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


@contextmanager
def using_scheduler(address: str) -> Iterator[None]:
    """Within it, passes over files go to Dask's workers, which must see the same paths."""
    if find_spec("distributed") is None:
        raise NextlabelError("--scheduler needs nextlabel's dask extra.")
    from distributed import Client

    with ExitStack() as stack:
        client = None
        try:
            client = stack.enter_context(Client(address, timeout=CONNECT_SECONDS))
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            cause = "has no workers" if client else f"cannot be reached ({error})"
            raise NextlabelError(f"The Dask scheduler at {address} {cause}.") from None
        detail(f"Working on {counted(len(client.nthreads()), 'Dask worker')}.")
        stack.callback(_dask_client.reset, _dask_client.set(client))
        yield


def has_workers() -> bool:
    return _dask_client.get() is not None


def waves(jobs: Sequence[Any]) -> list[Sequence[Any]]:
    """Jobs in lots that keep every core busy, so that progress shows and few results wait."""
    size = 4 * max(sum(_dask_client.get().nthreads().values()), 1) if has_workers() else cores()
    return [jobs[at : at + size] for at in range(0, len(jobs), size)]


def run_jobs(work: Callable[[Job], Result], jobs: Sequence[Job], threaded: bool) -> list[Result]:
    """On the scheduler's workers if there is one, and else here."""
    if has_workers() and len(jobs) > 1:
        return in_dask(work, [(job,) for job in jobs], threaded)
    return in_threads(work, jobs) if threaded else [work(job) for job in jobs]


def in_dask(work: Callable[..., Any], jobs: Sequence[tuple[Any, ...]], threaded: bool) -> list[Any]:
    """`work` travels once to each worker, however many jobs it does there."""
    import dask

    shared = dask.delayed(_Shared(work, threaded), traverse=False)
    with warnings.catch_warnings():
        # The model is in the graph on purpose: scattered, it would be lost with a worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        return list(dask.compute(*(shared.run(*job) for job in jobs)))


class _Shared:
    def __init__(self, work: Callable[..., Any], threaded: bool) -> None:
        self.work, self.threaded = work, threaded

    def run(self, *job: Any) -> Any:
        with nullcontext() if self.threaded else _one_job_at_a_time:
            return self.work(*job)
