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
    """A language model that labels rows, on an OpenAI-compatible server. Pass it to `Learner.run`.

    Parameters
    ----------
    url, model
        The server's address, which usually ends in /v1, and the model's name there.
    max_cost
        The most dollars that judges may spend on the learner's project, over all runs.
    price_in, price_out
        The dollars for a million tokens of prompt, and of reply.
    prompt
        Instructions, in place of the project's guidelines and class descriptions.
    key_env
        The name of the environment variable that holds the key.
    allow_http
        Let the key go unencrypted to another machine.
    doubt
        A label whose probability is under this also goes to people.
    concurrency
        The most calls at once.
    max_tokens
        The longest reply, with its reasoning.
    reasoning
        The effort of a model that reasons, such as "low".
    max_characters
        Longer cells are cut.
    timeout
        The seconds that a whole call may take.
    """

    def estimate(
        self, learner: Learner, budget: int | None = None, *, pilot: int = 0, again: bool = False
    ) -> Bill:
        """Forecast the bill for `budget` rows, or for all that are left. Nothing is sent."""
        budget = None if budget is None else whole_number("budget", budget)
        with learner.ledger.reading() as state:
            first, _ = pilot_rows(state, whole_number("pilot", pilot))
        rows = RowOrder(learner.trainer, None, self.model, again).remaining(budget)
        context = JudgeContext(self, learner.questions)
        return estimate_bill(context, first, rows, budget, again=again)

    def pilot(self, learner: Learner, rows: int = PILOT_ROWS) -> Pilot | None:
        """Compare its labels with people's, on up to `rows` rows. None if people have labelled none."""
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
        """Label rows until the budget, the money or the rows run out.

        The learner's strategy chooses the rows. With `ranked=False` they are taken at random, which is
        quicker. With `again`, rows that only judges have labelled are taken too.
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
