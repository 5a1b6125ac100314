"""Time `select` beside the fastest peer for each method, and every strategy on a million rows.

python benchmarks/selection.py [METHOD...]     needs benchmarks/requirements.txt
"""

import sys
import time
import tracemalloc
import warnings
from functools import partial

import numpy as np
from scipy.stats import entropy
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import euclidean_distances

import nextlabel as nl
from nextlabel.query.information import TARGETS
from nextlabel.query.registry import BATCH_RULES
from nextlabel.query.scores.information import MOST_OUTCOMES
from nextlabel.query.strategy import names

LABELLED, K = 500, 100


class Problem:
    def __init__(self, rows, width=384, classes=10, apart=0.15):
        random = np.random.default_rng(0)
        y = random.integers(classes, size=LABELLED + rows)
        self.all = random.standard_normal((len(y), width), np.float32)
        for at, centre in enumerate(apart * random.standard_normal((classes, width), np.float32)):
            self.all[y == at] += centre
        self.X, self.known, self.y = self.all[LABELLED:], self.all[:LABELLED], y[:LABELLED]
        self.masked = np.where(np.arange(len(y)) < LABELLED, y, np.nan)
        self.model = LogisticRegression().fit(self.known, self.y)

    def ours(self, strategy, k=K, **options):
        given = {"model": self.model, "X_labelled": self.known, "y_labelled": self.y} | options
        return partial(nl.select, self.X, k, strategy=strategy, **given)

    def wrapped(self, model=None):
        from skactiveml.classifier import SklearnClassifier

        return SklearnClassifier(model or self.model, classes=np.unique(self.y))


def timed(work, patience=5.0):
    """The best of up to nine runs, and the result. Only a slow call goes without a warm-up."""
    times = []
    while len(times) < 9 and (sum(times) < patience or (len(times) < 2 and times[0] < 30)):
        time.sleep(0.2)  # BLAS threads spin for a while after their last work
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def extra_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def race(title, ours, **peers):
    seconds, picks = timed(ours)
    theirs = {name: timed(work) for name, work in peers.items()}
    best = min(theirs, key=lambda name: theirs[name][0])
    others = ", ".join(f"{name} {found[0]:.3f} s" for name, found in theirs.items())
    print(
        f"{title}: ours {seconds:.3f} s, {extra_megabytes(ours):.0f} MB; "
        f"{others}; {theirs[best][0] / seconds:.1f}x"
    )
    return picks, theirs[best][1]


def margin():
    from modAL.uncertainty import margin_sampling

    problem = Problem(1_000_000)
    peer = partial(margin_sampling, problem.model, problem.X, n_instances=K)
    ours, (theirs, _) = race("margin, 1,000,000", problem.ours("margin"), modAL=peer)
    print(f"  {len(set(ours) & set(theirs))} of the {K} picks are the same")
    print(f"  reading the pool once: {timed(lambda: problem.X @ problem.X[0])[0]:.3f} s")


def badge():
    from skactiveml.pool import Badge

    problem = Problem(100_000)
    peer = partial(
        Badge().query, problem.all, problem.masked, problem.wrapped(), False, batch_size=K
    )
    race("BADGE, 100,000", problem.ours("badge"), scikit_activeml=peer)


def coreset():
    from skactiveml.pool import CoreSet

    problem = Problem(100_000)
    peer = partial(CoreSet().query, problem.all, problem.masked, batch_size=K)
    ours, theirs = race("core-set, 100,000", problem.ours("coreset"), scikit_activeml=peer)
    print(f"  {len(set(ours) & set(theirs - LABELLED))} of the {K} picks are the same")


def facility():
    from apricot import FacilityLocationSelection

    problem = Problem(10_000)
    width = np.median(
        euclidean_distances(problem.X[:1000], problem.known, squared=True).min(axis=1)
    )

    def similarity():
        apart = euclidean_distances(problem.all, problem.X, squared=True)
        return np.exp(apart / -width, out=apart)

    def peer(metric, optimizer):
        selection = FacilityLocationSelection(K, metric, optimizer=optimizer)
        return selection.fit(
            similarity()[LABELLED:] if metric == "precomputed" else problem.X
        ).ranking

    ours, _ = race(
        "facility location, 10,000",
        problem.ours("facility"),
        apricot_kernel=partial(peer, "precomputed", "lazy"),
        apricot_own=partial(peer, "euclidean", "lazy"),
    )
    kernel = similarity()
    start, kernel = kernel[:LABELLED].max(axis=0), kernel[LABELLED:]
    for title, covered, picks in (
        ("beyond the labelled rows", start, ours),
        ("with no labelled rows", 0 * start, nl.select(problem.X, K, strategy="facility")),
    ):
        found = np.maximum(covered, kernel[picks].max(axis=0)).sum()
        for _ in range(K):
            covered = np.maximum(covered, kernel[np.maximum(kernel, covered).sum(axis=1).argmax()])
        print(f"  {title}: {found / covered.sum():.2%} of exact greedy's coverage")


def committee():
    from modAL.disagreement import vote_entropy_sampling
    from modAL.models import ActiveLearner, Committee
    from skactiveml.pool import QueryByCommittee

    problem = Problem(100_000)
    draws = np.random.default_rng(0).integers(LABELLED, size=(10, LABELLED))
    members = [LogisticRegression().fit(problem.known[rows], problem.y[rows]) for rows in draws]
    wrapped = [problem.wrapped(member) for member in members]
    for name, method in (("vote-entropy", "vote_entropy"), ("bald", "KL_divergence")):
        query = QueryByCommittee(method).query
        peers = {
            "scikit_activeml": partial(
                query, problem.all, problem.masked, wrapped, False, batch_size=K
            )
        }
        if name == "vote-entropy":
            panel = Committee([ActiveLearner(member) for member in members])
            peers["modAL"] = partial(vote_entropy_sampling, panel, problem.X, n_instances=K)
        race(f"{name}, committee of 10, 100,000", problem.ours(name, model=members), **peers)


def information():
    from baal.active.heuristics import EPIG, BatchBALD
    from skactiveml.pool import batch_bald

    problem, k = Problem(10_000, width=20, apart=0.4), 20
    draws = np.random.default_rng(0).integers(LABELLED, size=(20, LABELLED))
    members = [LogisticRegression().fit(problem.known[rows], problem.y[rows]) for rows in draws]
    votes = np.array([member.predict_proba(problem.X) for member in members])
    by_row = np.ascontiguousarray(votes.transpose(1, 2, 0))
    race(
        "EPIG, committee of 20, 10,000",
        partial(nl.select, None, k, proba=votes, strategy="epig"),
        baal=partial(EPIG().get_ranks, by_row, by_row[:TARGETS]),
    )
    race(  # each with as many sampled outcomes
        "BatchBALD, 20 picks, committee of 20, 10,000",
        partial(nl.select, None, k, proba=votes, strategy="batch-bald"),
        baal=partial(BatchBALD(k - 1, MOST_OUTCOMES // len(members)).get_ranks, by_row),
        scikit_activeml=partial(batch_bald, votes, k, MOST_OUTCOMES, random_state=0),
    )


def error_reduction():
    from skactiveml.pool import MonteCarloEER

    problem = Problem(1000, width=20, classes=3, apart=0.4)
    for loss, method in (("0/1", "misclassification_loss"), ("log", "log_loss")):
        query = MonteCarloEER(method).query
        peer = partial(
            query, problem.all, problem.masked, problem.wrapped(LogisticRegression()), batch_size=10
        )
        ours = problem.ours(f"error-reduction,loss={loss}", k=10)
        ours, theirs = race(f"error reduction, {loss} loss, 1,000", ours, scikit_activeml=peer)

        def risk(rows, y, loss=loss):
            refit = LogisticRegression(tol=1e-10, max_iter=999).fit(rows.astype(float), y)
            proba = refit.predict_proba(problem.X)
            return np.mean(1 - proba.max(axis=1) if loss == "0/1" else entropy(proba, axis=1))

        now = risk(problem.known, problem.y)
        for who, picks in (("ours", ours), ("theirs", theirs - LABELLED), ("random", range(10))):
            falls = [
                chance
                * (
                    now
                    - risk(np.vstack([problem.known, problem.X[row]]), np.append(problem.y, label))
                )
                for row in picks
                for label, chance in enumerate(problem.model.predict_proba(problem.X[[row]])[0])
            ]
            print(
                f"  {who}: expected fall in the refitted risk, summed over the picks, {sum(falls):.6f}"
            )


def million():
    problem = Problem(1_000_000)
    guarded = ["margin,calibrate=isotonic", "margin,density=1,outliers=0.02,explore=0.1"]
    for strategy in [
        *(name + ",find=1" * (name == "relevance") for name in names()),
        *(f"margin+{rule}" for rule in BATCH_RULES if rule != "top"),
        *guarded,
    ]:
        start = time.perf_counter()
        megabytes = extra_megabytes(problem.ours(strategy))
        print(f"{strategy:45}{time.perf_counter() - start:6.2f} s {megabytes:6.0f} MB", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    methods = margin, badge, coreset, facility, committee, information, error_reduction, million
    for benchmark in methods:
        if benchmark.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            benchmark()
