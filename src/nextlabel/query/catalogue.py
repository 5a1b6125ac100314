"""The registry as plain records, for the command line and the manual."""

from typing import Any

from nextlabel.query.auto import auto
from nextlabel.query.registry import ANY_TASK, BATCH_RULES, NEEDS, SCORES, Part
from nextlabel.query.strategy import AUTO, Strategy


def catalogue() -> list[dict[str, Any]]:
    summary = (auto.__doc__ or "").split("\n\n")[0]
    whole = Part(
        AUTO,
        auto,
        Strategy(AUTO).needs,
        "bounded, whatever the pool's size",
        summary,
        tasks=ANY_TASK,
    )
    kinds = {"strategy": [whole], "score": SCORES.values(), "batch rule": BATCH_RULES.values()}
    return [
        {
            "name": part.name,
            "kind": kind,
            "summary": " ".join(part.summary.split()),
            "needs": [need for need in NEEDS if need in part.needs],
            "cost": part.cost,
            "stands_alone": kind != "batch rule" or part.stands_alone,
            "tasks": sorted(part.tasks),
        }
        for kind, parts in kinds.items()
        for part in parts
    ]
