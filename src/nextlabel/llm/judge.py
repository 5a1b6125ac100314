"""A language model as an oracle."""

from collections.abc import Callable
from contextlib import closing

from nextlabel.errors import whole_number
from nextlabel.learner.learner import Learner
from nextlabel.llm.config import JudgeConfig
from nextlabel.llm.preview import Bill, Pilot, estimate_bill, pilot_rows, run_pilot
from nextlabel.llm.row_order import RowOrder
from nextlabel.llm.run import JudgeContext, JudgeRun, Tally, judge_run
from nextlabel.notes import detail, progress
from nextlabel.query.strategy import Strategy
from nextlabel.tasks.trainer import Trainer

PILOT_ROWS = 50


class Judge(JudgeConfig):
    """A model on an OpenAI-compatible server at `url`, to pass to `Learner.run`.

    Prices are in dollars a million tokens. `max_cost` caps all that judges have spent on a
    learner's project, over every run. `prompt` takes the place of the guidelines and class
    descriptions. `key_env` names the environment variable that holds the key, which goes to
    another machine over http:// only with `allow_http`. `max_tokens` limits a reply with its
    reasoning, whose effort `reasoning` sets; `max_characters` limits a cell, and `timeout` a whole
    call. A label whose probability is under `doubt` also goes to people.
    """

    def estimate(
        self, learner: Learner, budget: int | None = None, *, pilot: int = 0, again: bool = False
    ) -> Bill:
        """The likely bill for `budget` rows, or for all that are left. Nothing is sent."""
        budget = None if budget is None else whole_number("budget", budget)
        with learner.ledger.reading() as state:
            first, _ = pilot_rows(state, whole_number("pilot", pilot))
        rows = RowOrder(learner.trainer, None, self.model, again).remaining(budget)
        context = JudgeContext(self, learner.questions)
        return estimate_bill(context, first, rows, budget, again=again)

    def pilot(self, learner: Learner, rows: int = PILOT_ROWS) -> Pilot | None:
        """Its agreement with people on up to `rows` of their labels. None if there are none."""
        learner.questions.prepare()
        context = JudgeContext(self, learner.questions)
        return run_pilot(context, self.model, whole_number("rows", rows))

    def label(
        self,
        learner: Learner,
        budget: int | None = None,
        *,
        batch: int = 10,
        ranked: bool = True,
        again: bool = False,
    ) -> Tally:
        """Label rows until the budget, the cap or the rows run out.

        Rows come by the learner's strategy, or if not `ranked` at random, which needs no model.
        With `again`, rows that only judges have answered are taken too.
        """
        budget = None if budget is None else whole_number("budget", budget)
        strategy, batch = learner.strategy if ranked else None, whole_number("batch", batch, 1)
        return self._label(learner.trainer, strategy, budget, batch, self.model, again)

    def work_through(
        self, trainer: Trainer, strategy: Strategy, budget: int, batch: int, who: str | None
    ) -> int:
        """What `Learner.run` calls."""
        tally = self._label(trainer, strategy, budget, batch, who or self.model, again=False)
        detail(str(tally))
        return tally.rows

    def _label(
        self,
        trainer: Trainer,
        strategy: Strategy | None,
        budget: int | None,
        batch: int,
        who: str,
        again: bool,
    ) -> Tally:
        trainer.questions.prepare()
        context = JudgeContext(self, trainer.questions)
        with (
            judge_run(context, who, strict=again) as run,
            closing(RowOrder(trainer, strategy, who, again)) as order,
        ):
            left = len(order.remaining(budget)[:budget])
            with progress("Judging", left) as advance:
                self._feed(run, order, left, max(batch, 2 * self.concurrency), advance)
        return run.tally

    def _feed(
        self, run: JudgeRun, order: RowOrder, left: int, least: int, advance: Callable[[int], None]
    ) -> None:
        """Choose each batch while the last is out. If the server waits even so, batches grow."""
        size = least
        while left and not run.has_stopped and (rows := order.take(min(size, left))):
            if run.has_spare_threads:
                size = max(least, min(2 * size, order.largest_batch))
            run.submit(rows)
            left -= len(rows)
            run.wait(advance, until=len(rows) // 2)
        run.wait(advance)
