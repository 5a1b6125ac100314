"""The strategies as plain records, with the tasks that each suits, for the command line and the manual."""

from typing import Any

from nextlabel.project import Capability
from nextlabel.query.auto import auto
from nextlabel.query.registry import BATCH_RULES, NEEDS, SCORES, Part
from nextlabel.query.strategy import AUTO, Strategy
from nextlabel.tasks.registry import TASKS, task_class


def catalogue() -> list[dict[str, Any]]:
    summary, cost = (auto.__doc__ or "").split("\n\n")[0], "bounded, whatever the pool's size"
    whole = Part(AUTO, auto, Strategy(AUTO).needs, cost, summary, any_target=True)
    kinds = {"strategy": [whole], "score": SCORES.values(), "batch rule": BATCH_RULES.values()}
    tasks = {name: task_class(name) for name in sorted(TASKS)}
    targets = {
        name: one.target_class()
        for name, one in tasks.items()
        if Capability.OWN_MODEL in one.capabilities
    }
    return [
        {
            "name": part.name,
            "kind": kind,
            "summary": " ".join(part.summary.split()),
            "needs": [need for need in NEEDS if need in part.needs],
            "cost": part.cost,
            "stands_alone": kind != "batch rule" or part.stands_alone,
            "tasks": [name for name, target in targets.items() if target.accepts(part)],
        }
        for kind, parts in kinds.items()
        for part in parts
    ]
