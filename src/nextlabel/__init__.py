"""Active learning: pick the rows worth labelling, keep every answer, say how good the result is."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nextlabel.errors import MoreAnswersNeeded as MoreAnswersNeeded
    from nextlabel.errors import NextlabelError as NextlabelError
    from nextlabel.learner.learner import Learner as Learner
    from nextlabel.learner.learner import open as open
    from nextlabel.learner.select import select as select
    from nextlabel.llm.judge import Judge as Judge
    from nextlabel.models.torch_model import TorchModel as TorchModel
    from nextlabel.query.strategy import Strategy as Strategy
    from nextlabel.simulation.runs import simulate as simulate
    from nextlabel.stream.learner import StreamLearner as StreamLearner
    from nextlabel.stream.sampler import StreamSampler as StreamSampler

# These libraries report to their makers unless the variable is set when they are imported. It is set
# here because every process that does nextlabel's work, a Dask worker too, imports this first.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

# Loaded on first use, so that `import nextlabel` and the command line start at once.
_HOMES = {
    "Judge": "llm.judge",
    "Learner": "learner.learner",
    "MoreAnswersNeeded": "errors",
    "NextlabelError": "errors",
    "StreamLearner": "stream.learner",
    "StreamSampler": "stream.sampler",
    "Strategy": "query.strategy",
    "TorchModel": "models.torch_model",
    "open": "learner.learner",
    "select": "learner.select",
    "simulate": "simulation.runs",
}
__all__ = [name for name in _HOMES if name != "open"]  # `*` spares the built-in


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("nextlabel")
    if name not in _HOMES:
        raise AttributeError(f"module 'nextlabel' has no attribute {name!r}")
    return getattr(import_module(f"nextlabel.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
