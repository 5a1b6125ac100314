"""Run jobs on this machine's cores, or on the workers of a Dask scheduler."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any

from nextlabel.data.parallel import cores, in_threads
from nextlabel.errors import NextlabelError
from nextlabel.notes import counted, detail

CONNECT_SECONDS = 10
_client: Any = None


def use_scheduler(address: str) -> None:
    """From now on, this process sends passes over files to workers, which must see the same paths."""
    global _client
    if find_spec("distributed") is None:
        raise NextlabelError("--scheduler needs nextlabel's dask extra.")
    from distributed import Client

    try:
        _client = Client(address, timeout=CONNECT_SECONDS)
        _client.wait_for_workers(1, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        cause = "has no workers" if _client else f"cannot be reached ({error})"
        raise NextlabelError(f"The Dask scheduler at {address} {cause}.") from None
    detail(f"Working on {counted(len(_client.nthreads()), 'Dask worker')}.")


def has_workers() -> bool:
    return _client is not None


def waves(jobs: Sequence[Any]) -> list[Sequence[Any]]:
    """Jobs in lots that keep every core busy, so that progress shows and few results wait."""
    size = cores() if _client is None else 4 * max(sum(_client.nthreads().values()), 1)
    return [jobs[at : at + size] for at in range(0, len(jobs), size)]


def spread(work: Callable[[Any], Any], jobs: Sequence[Any], threaded: bool) -> list[Any]:
    if _client is None or len(jobs) < 2:
        return in_threads(work, jobs) if threaded else [work(job) for job in jobs]
    from nextlabel.data.dask_rows import compute

    return compute(work, [(job,) for job in jobs], threaded)
