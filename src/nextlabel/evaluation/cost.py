"""What has been spent, and on what."""

from dataclasses import dataclass

from nextlabel.project.ledger import Ledger


@dataclass(frozen=True)
class Cost:
    answers: dict[str, int]
    """How many people gave for each purpose, and how many a judge gave."""
    money: float
    """What paid calls were charged, and what other answers were said to cost."""


def cost(ledger: Ledger) -> Cost:
    by_purpose = """
        SELECT CASE source WHEN 'judge' THEN source ELSE coalesce(purpose, 'volunteered') END, count(*)
        FROM answers LEFT JOIN asks ON asks.id = ask
        WHERE source != 'import' AND kind != 'retract' GROUP BY 1 ORDER BY 2 DESC"""
    paid = """
        SELECT (SELECT total(cost) FROM answers WHERE source != 'judge') + max(
            (SELECT total(cost) FROM answers WHERE source = 'judge'),
            (SELECT total(cost) FROM (SELECT cost, max(id) FROM charges GROUP BY attempt)))"""
    return Cost(dict(map(tuple, ledger.query(by_purpose))), ledger.query(paid)[0][0])


def choosers(ledger: Ledger) -> dict[int, str]:
    """For each answered row, the strategy whose ask first got it a label."""
    query = """
        SELECT answers.row, min(answers.id),
               CASE source WHEN 'import' THEN 'imported' ELSE coalesce(strategy, 'volunteered') END
        FROM answers LEFT JOIN asks ON asks.id = ask WHERE kind = 'label' GROUP BY answers.row"""
    return {row: chooser for row, _, chooser in ledger.query(query)}
