"""The file's shares or its mean, in a project whose every answer is from a random sample."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import InitVar, asdict, dataclass, field, replace
from functools import partial
from math import ceil, floor, log10
from typing import Any

import numpy as np

from nextlabel.errors import NextlabelError, number_between, quoted
from nextlabel.evaluation.audit import FEWEST_FOR_A_SHARE, NoEstimate, are_many_skipped
from nextlabel.evaluation.markup import aligned, fragment, paragraph, table
from nextlabel.evaluation.progress import Forecast
from nextlabel.evaluation.statistics.intervals import Interval, proportion
from nextlabel.evaluation.statistics.prediction_powered import Answers, Mean
from nextlabel.evaluation.survey import Run, Survey, were_edited_where_answered
from nextlabel.notes import counted, printable
from nextlabel.project import State

MOST_NAMED, MOST_FORECAST = 6, 5
NINE_IN_TEN = 1.645
ROUND_MARGINS = (1, 2, 3, 5)
MUCH_WIDER = 1.15


@dataclass(frozen=True)
class Share:
    name: Any
    """The class."""
    share: Interval
    is_rough: bool
    """Whether any one figure would mislead, so that only the interval's ends are worth showing."""


@dataclass(frozen=True, repr=False)
class Summary:
    """Each class's share of some rows, or else the mean of their numbers."""

    classes: list[Share]
    mean: Interval | None

    @property
    def shares(self) -> dict[Any, Interval]:
        return {one.name: one.share for one in self.classes}

    @property
    def margin(self) -> float:
        """Half the width of the widest interval."""
        found = [self.mean] if self.mean else self.shares.values()
        return max(one.high - one.low for one in found) / 2

    def cells(self) -> list[str]:
        """Each figure in words."""
        if self.mean:
            return [spelt_number(self.mean)]
        return [_spelt_share(one.share, one.is_rough) for one in self.classes]

    def __repr__(self) -> str:
        names = [printable(one.name) for one in self.classes] or ["mean"]
        return ", ".join(map("{} {}".format, names, self.cells()))


@dataclass(frozen=True, repr=False)
class Shares(Summary):
    """Of the file's rows, as people would answer them. The 95% intervals hold for one look."""

    rows: int
    """How many rows the figures describe."""
    answers: int
    """How many random rows with an answer they rest on."""
    in_general: Summary
    """Of whatever the rows come from, if the file is a random part of that."""
    skipped: int = 0
    blank: int = 0
    """Rows of the sample that are out, or will be asked again."""
    disputed: int = 0
    """Each interval allows for any answer to these three sorts of row."""
    waiting: int = 0
    """Answers that do not count yet."""
    unmeasured: int = 0
    """Added rows, which are not described yet."""
    narrowed_by: list[str] = field(default_factory=list)
    systems: dict[str, Interval] = field(default_factory=dict)
    """How often each hint, judge or other system gives people's answer, where it gives one."""
    caveats: list[str] = field(default_factory=list)
    widest: InitVar[Sequence[Mean]] = ()
    lacking: InitVar[Any] = ()
    """The places in the random order, past the sample, of the rows that have no answer."""

    def __post_init__(self, widest: Sequence[Mean], lacking: Any) -> None:
        vars(self).update(_widest=widest, _lacking=lacking)

    def answers_for(self, margin: float) -> Forecast | None:
        """How many more answers bring every interval's half-width down to the margin.

        None if more answers alone will not, or while added rows are not described.
        """
        margin = checked_margin(margin, is_share=self.mean is None)
        if self.unmeasured or self.margin <= margin:
            return None if self.unmeasured else Forecast(0)
        aim = margin - (1 / self.rows / 2 if self.mean is None else 0)  # ends are whole rows

        lacking = vars(self)["_lacking"]

        def more(surprise: float) -> int | None:
            means: Sequence[Mean] = vars(self)["_widest"]
            sizes = [one.answers_for(max(aim, 0), surprise) for one in means]
            if None in sizes:
                return None
            return max(int(np.searchsorted(lacking, max(filter(None, sizes)))), 1)

        if (likely := more(0)) is None:
            return None
        most = more(NINE_IN_TEN) or len(lacking)
        return Forecast(likely, more(-NINE_IN_TEN) or likely, most)

    def headline(self) -> str:
        every = "all " * (self.answers == self.rows)
        whose = f"the {self.rows:,} earlier rows" if self.unmeasured else counted(self.rows, "row")
        said = list(zip(self.classes, self.cells(), strict=False))
        if len(said) > MOST_NAMED:
            said = sorted(said, key=lambda one: -one[0].share.value)[: MOST_NAMED - 1]
        figures = ", ".join(f"{printable(one.name)} {cell}" for one, cell in said)
        if others := len(self.classes) - len(said):
            figures += f", and {others:,} other classes"
        helped = f", narrowed by {_joined(self.narrowed_by)}" if self.narrowed_by else ""
        source = f"The 95% interval{'s come' if said else ' comes'} from {every}"
        source += counted(self.answers, "answer" if every else "random answer") + helped
        return (
            f"{'Shares' if said else 'Mean'} of {whose}: {figures or self.cells()[0]}. "
            f"{source if self.margin else 'Every row is answered'}."
        )

    def outlook(self, margin: float | None = None) -> str:
        """What the wanted margin takes, or else the next two round ones."""
        if self.unmeasured or not self.margin:
            return ""
        spell = spelt_margin(self.mean is None)
        said = [f"The margin is {spell(self.margin)}."]
        for wanted in _round_below(self.margin) if margin is None else [margin]:
            if (left := self.answers_for(wanted)) is None:
                way = "answers to the skipped, unanswered and disputed rows"
                return " ".join([*said, f"{spell(wanted)} needs {way}."])
            said.append(
                f"{spell(wanted)} takes {left.spelt()}." if left else f"That meets {spell(wanted)}."
            )
        return " ".join(said)

    def table(self) -> list[list[str]]:
        heading = ["Class" if self.classes else "", "In this file", "In more rows like these"]
        names = [str(one.name) for one in self.classes] or ["Mean"]
        return [heading, *map(list, zip(names, self.cells(), self.in_general.cells(), strict=True))]

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"margin": self.margin}

    def __repr__(self) -> str:
        return "\n".join(filter(None, [self.headline(), *self.caveats, aligned(self.table())]))

    def _repr_html_(self) -> str:
        return fragment(*map(paragraph, [self.headline(), *self.caveats]), table(self.table()))


def checked_margin(margin: Any, *, is_share: bool) -> float:
    margin = number_between("margin", margin, 0)
    if is_share and margin >= 0.5:
        raise NextlabelError(
            f"A margin is a share: for {margin:g} points either way, give {margin / 100:g}."
        )
    return margin


def spelt_margin(is_share: bool) -> Callable[[float], str]:
    def spell(margin: float) -> str:
        margin *= 100 if is_share else 1
        unit = 10 ** (floor(log10(margin)) - 1)
        digits = f"{ceil(margin / unit - 1e-6) * unit:,g}"  # two, rounded up
        return f"±{digits}" + (" point" + "s" * (digits != "1")) * is_share

    return spell


def spelt_number(found: Interval, sign: str = "") -> str:
    """To two digits of the interval's width."""
    if found.low == found.high:
        return f"{found.value:{sign},.6g}"
    digits = 1 - floor(log10(found.high - found.low))
    return found.spelt(lambda one: f"{round(one, digits):{sign},.{max(digits, 0)}f}", brief=True)


def _spelt_share(found: Interval, is_rough: bool) -> str:
    digits = 2 if 0 < found.high - found.low < 0.005 else 1
    scale = 10 ** (digits + 2)
    if found.low == found.high:
        return f"{found.value:.{digits + (0 < min(found.value, 1 - found.value) < 0.005)}%}"
    low, high = floor(found.low * scale + 1e-6) / scale, ceil(found.high * scale - 1e-6) / scale
    ends = f"{low:.{digits}%} to {high:.{digits}%}"
    return ends if is_rough else f"{found.value:.{digits}%} ({ends})"


def _joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _round_below(margin: float) -> list[float]:
    """
    >>> _round_below(0.047), _round_below(0.012)
    ([0.03, 0.02], [0.01, 0.005])
    """
    top = floor(log10(margin))
    rounds = (float(f"{one}e{power}") for power in (top, top - 1) for one in ROUND_MARGINS[::-1])
    return [one for one in rounds if one < 0.9 * margin][:2]


def intervals_of(survey: Survey, means: Sequence[Mean]) -> list[Interval]:
    return _adding_up(survey, [one.interval() for one in means])


def _adding_up(survey: Survey, found: list[Interval]) -> list[Interval]:
    """Each class has its own fit, so their values need a nudge to add up to 1."""
    if not survey.quantities.add_up:
        return found
    values, lows, highs = np.array([(one.value, one.low, one.high) for one in found]).T
    lack = 1 - values.sum()
    room = np.minimum(highs - values, values) if lack > 0 else values - lows
    values += np.clip(lack / (room.sum() or 1), -1, 1) * room
    return [replace(one, value=value) for one, value in zip(found, values.tolist(), strict=True)]


def summary_of(survey: Survey, means: Sequence[Mean], found: Sequence[Interval]) -> Summary:
    if survey.quantities.classes is None:
        return Summary([], found[0])

    def is_rough(answers: Answers) -> bool:
        unknown = int(np.isnan(answers.values).sum())
        is_rare = np.nansum(answers.values) < FEWEST_FOR_A_SHARE
        return bool(is_rare or are_many_skipped(unknown, len(answers.values)))

    named = zip(survey.quantities.classes, found, means, strict=True)
    return Summary([Share(name, one, is_rough(mean.answers)) for name, one, mean in named], None)


def file_shares(survey: Survey, systems: Mapping[str, Mapping[int, Any]]) -> Shares:
    state, run = survey.state, survey.run()
    waiting = int(survey.is_answered.sum() - survey.is_answered[run.rows].sum())
    if short := survey.shortfall(run):
        said = [f"Not yet: an estimate needs {counted(short, 'more answer')}."]
        raise NoEstimate(" ".join(said + _uncounted(survey, run, waiting)), short)
    survey.check_spread()
    means = survey.means(run)
    found = _adding_up(survey, _within_what_is_known(survey, run, means))
    general = survey.means(run, in_general=True)
    later = run.order[len(run.rows) :]
    widths = np.array([one.high - one.low for one in found])
    shares = Shares(
        **vars(summary_of(survey, means, found)),
        rows=len(run.population),
        answers=survey.answers(run.rows),
        in_general=summary_of(survey, general, intervals_of(survey, general)),
        **survey.unknown(run.rows)._asdict(),
        waiting=waiting,
        unmeasured=state.rows - len(run.population),
        narrowed_by=list(dict.fromkeys(name for one in means for name in one.helped_by)),
        systems=_agreements(survey, run, systems),
        widest=[means[at] for at in np.argsort(-widths)[:MOST_FORECAST]],
        lacking=len(run.rows) + np.flatnonzero(~survey.is_answered[later]),
    )
    shares.caveats.extend(_caveats(survey, run, shares))
    return shares


def _within_what_is_known(survey: Survey, run: Run, means: Sequence[Mean]) -> list[Interval]:
    """Every answer bounds the figures, also one that came out of turn. Shares are of whole rows."""
    size, answered = len(run.population), run.population[survey.is_answered[run.population]]
    _, least, most = survey.amounts(answered)
    floors, ceilings = (
        ((known.sum(axis=0) + (size - len(answered)) * limit) / size).tolist()
        for known, limit in zip((least, most), survey.limits, strict=True)
    )
    found = []
    for mean, lowest, highest in zip(means, floors, ceilings, strict=True):
        value, low, high, n = vars(mean.interval()).values()
        if not survey.quantities.limits and len(answered) < size:
            lowest, highest = -np.inf, np.inf
        elif survey.quantities.classes is not None:
            low, high = floor(low * size + 1e-6) / size, ceil(high * size - 1e-6) / size
        if high < lowest or low > highest:  # the interval has missed, and nothing more is known
            low, high = lowest, highest
        value, low, high = np.clip([value, low, high], lowest, highest).tolist()
        found.append(Interval(value, low, high, n))
    return found


def _agreements(
    survey: Survey, run: Run, systems: Mapping[str, Mapping[int, Any]]
) -> dict[str, Interval]:
    """A system is wrong where it gives nothing. A guesser is scored where it gives something."""
    if survey.quantities.classes is None:
        return {}
    state, rows, found = survey.state, run.rows.tolist(), {}
    seen = {f"the hint {quoted(name)}": {*some} for name, some in state.settings.hints_seen.items()}
    said = {
        quoted(name): [(row, given.get(row)) for row in rows] for name, given in systems.items()
    }
    for one in (one for one in survey.guessers if not one.has_grades):
        pairs, unblind = zip(rows, one.hint.at(run.rows), strict=True), seen.get(one.name, ())
        said[one.name] = [pair for pair in pairs if pair[1] is not None and pair[0] not in unblind]
    truths = survey.truths(run.rows)
    known = {row: truth for row, truth in zip(rows, truths, strict=True) if truth is not None}
    for name, some in said.items():
        are_right = [
            value is not None and state.task.same(state.task.current(value), known[row])
            for row, value in some
            if row in known
        ]
        if len(are_right) >= survey.fewest:
            right, unknown = sum(are_right), len(some) - len(are_right)
            found[name] = proportion(right, len(are_right) - right, unknown)
    return found


def _uncounted(survey: Survey, run: Run, waiting: int) -> list[str]:
    state, said = survey.state, []
    if waiting:
        said.append(
            f"Answers that do not count yet: {waiting:,}. The estimate takes rows in one random "
            "order, and some earlier rows have no answer."
        )
        last = np.flatnonzero(survey.is_answered[run.order]).max(initial=0)
        if out := len(np.intersect1d(state.leases.pending(), run.order[len(run.rows) : last])):
            said[-1] += (
                f" {out:,} of those {'are' if out > 1 else 'is'} pending: see `ask --pending`."
            )
    if outdated := int((~survey.is_answered[[*state.consensus.heard]]).sum()):
        said.append(
            f"Rows that will be asked for again: {outdated:,}. Each was answered before a class "
            "was added, before the row changed, or while a guess was shown."
        )
    if state.consensus.judged and not len(run.rows):
        said.append(
            "An estimate needs people's answers. A judge's labels only narrow its intervals."
        )
    return said


def unknown_rows(survey: Survey, sampled: np.ndarray) -> list[str]:
    skipped, blank, disputed = survey.unknown(sampled)
    out = len(np.intersect1d(survey.state.leases.pending(), sampled[~survey.is_answered[sampled]]))
    counts = {"skipped": skipped, "unanswered": blank, "disputed": disputed}
    ways = {" --skipped": skipped, " --pending": out, "": blank - out, " --conflicts": disputed}
    if not (rows := [counted(count, f"{how} row") for how, count in counts.items() if count]):
        return []
    commands = _joined([f"`ask{way}`" for way, count in ways.items() if count])
    return [
        f"The intervals are wider because of {_joined(rows)}. "
        f"To narrow them, answer those rows. Get them with {commands}."
    ]


def _caveats(survey: Survey, run: Run, shares: Shares) -> list[str]:
    state, said = survey.state, unknown_rows(survey, run.rows)
    if shares.unmeasured:
        lacking = max(int((~survey.is_answered[state.reserve[: len(run.rows)]]).sum()), 1)
        said.append(
            f"The {counted(shares.unmeasured, 'added row')} will be included after about "
            f"{counted(lacking, 'more answer')}."
        )
    said += _uncounted(survey, run, 0 if shares.unmeasured else shares.waiting)
    if earlier := sum(map(partial(_has_earlier_guidelines, state), run.rows.tolist())):
        said.append(f"Answers that were given under earlier guidelines: {earlier:,}.")
    if shares.in_general.margin > MUCH_WIDER * shares.margin:
        margin = spelt_margin(shares.mean is None)(shares.in_general.margin)
        said.append(
            f"Those figures describe this file. For more rows like these, the margin is {margin}."
        )
    if shares.mean and not survey.quantities.limits and shares.margin:
        said.append(
            "With no scale, the interval assumes that no row lies far beyond those answered."
        )
    if state.settings.roles.hints and were_edited_where_answered(state):
        said.append("The hints are not used: `add` changed mainly rows that people had answered.")
    return said


def _has_earlier_guidelines(state: State, row: int) -> bool:
    consensus = state.consensus
    seen = [consensus.seen["person", who][row] for who, _ in consensus.peoples_votes(row)]
    return bool(seen) and max(one.guideline for one in seen) < state.guideline


def most_answers_for(survey: Survey, margin: float) -> int | None:
    """Before there are answers to go by: as if half the rows were at each limit."""
    if (limits := survey.quantities.limits) is None:
        return None
    return Mean.of(Answers.of(np.array(limits), limits), survey.state.rows, []).answers_for(margin)
