"""Each method against a brute-force version, and the claims that the textbook makes for it."""

from collections import Counter
from functools import reduce
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from scipy.spatial.distance import cdist, pdist
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import nextlabel as nl
from nextlabel.data.linalg import products
from nextlabel.models.calibration import CALIBRATIONS
from nextlabel.query.batches import coreset
from nextlabel.query.batches.dpp import greedy_volume
from nextlabel.query.scores import committee, gradients, information
from nextlabel.query.scores.uncertainty import entropy

seeds = st.integers(0, 10**6)


class Problem:
    """A pool, some labelled rows and a model fitted on them."""

    def __init__(self, classes=3, rows=60, labels=40, width=4, seed=0, model=None):
        random = np.random.default_rng(seed)
        y = np.arange(rows + labels) % classes
        X = random.standard_normal((len(y), width)) + random.standard_normal((classes, width))[
            y
        ] * (2 / width**0.5)
        self.X, self.known, self.y = X[labels:], X[:labels], y[:labels]
        self.model = LogisticRegression(C=2, tol=1e-10, max_iter=999) if model is None else model
        self.proba = self.model.fit(self.known, self.y).predict_proba(self.X)

    def select(self, strategy, k, **options):
        given = {"model": self.model, "X_labelled": self.known, "y_labelled": self.y} | options
        return nl.select(self.X, k, strategy=strategy, **given).tolist()

    def gradients(self, row):
        """The loss's gradient for each label that the row could have."""
        p, h = self.model.predict_proba([row])[0], np.append(row, 1)
        residuals = p - np.eye(len(p))
        return p, [np.kron(r[1:] if len(p) == 2 else r, h) for r in residuals]

    def risks(self, loss):
        """Expected risk after each row's label, by refitting."""

        def risk(row, label):
            refit = clone(self.model).fit(np.vstack([self.known, row]), np.append(self.y, label))
            proba = refit.predict_proba(self.X)
            return np.mean(1 - proba.max(axis=1) if loss == "0/1" else stats.entropy(proba, axis=1))

        return np.array(
            [
                sum(chance * risk(row, label) for label, chance in enumerate(p))
                for row, p in zip(self.X, self.proba, strict=True)
            ]
        )


def ranked(scores, k):
    return np.argsort(scores)[::-1][:k].tolist()


def greedily(k, size, value):
    picks = []
    for _ in range(k):
        picks.append(max(set(range(size)) - set(picks), key=lambda row: value([*picks, row])))
    return picks


def joint_entropy(votes):
    """Of the labels of all these rows, from the table of every way that they could be labelled."""
    tables = [reduce(np.multiply.outer, member) for member in votes.transpose(1, 0, 2)]
    return stats.entropy(np.mean(tables, axis=0).ravel())


def batch_information(votes):
    return joint_entropy(votes) - stats.entropy(votes, axis=2).mean(axis=1).sum()


def select_by_votes(votes, k, strategy):
    return nl.select(None, k, proba=list(votes.transpose(1, 0, 2)), strategy=strategy).tolist()


@pytest.mark.parametrize(("classes", "are_certain"), [(2, False), (4, False), (3, True)])
def test_epig_is_the_mean_mutual_information_with_the_pool(classes, are_certain):
    votes = np.random.default_rng(classes).dirichlet(np.ones(classes) / 2, (25, 7))
    votes = np.eye(classes)[votes.argmax(axis=2)] if are_certain else votes
    alone = stats.entropy(votes.mean(axis=1), axis=1)
    expected = [
        np.mean([alone[a] + alone[b] - joint_entropy(votes[[a, b]]) for b in range(25)])
        for a in range(25)
    ]
    np.testing.assert_allclose(information.epig(votes, votes), expected, atol=2e-6)
    found = np.take(expected, select_by_votes(votes, 5, "epig"))
    np.testing.assert_allclose(found, sorted(expected)[:-6:-1], atol=2e-6)


def test_epig_on_a_shortlist_finds_the_same_rows(monkeypatch):
    random = np.random.default_rng(0)
    votes = softmax(random.normal(size=(3000, 8, 3)) * random.random((3000, 1, 1)) * 3, axis=2)
    exact = select_by_votes(votes, 10, "epig")
    monkeypatch.setattr("nextlabel.query.information.MOST_WORK", 1)
    assert select_by_votes(votes, 10, "epig") == exact


@pytest.mark.parametrize(("classes", "k"), [(2, 9), (3, 6), (8, 4)])
def test_batch_bald_is_greedy_in_the_joint_information(classes, k, monkeypatch):
    monkeypatch.setattr(information, "FIRST_RESCORED", 1)
    votes = np.random.default_rng(classes).dirichlet(np.ones(classes), (20, 12))
    expected = greedily(k, 20, lambda rows: batch_information(votes[rows]))
    assert select_by_votes(votes, k, "batch-bald") == expected
    assert select_by_votes(votes, k, "bald") != expected


def test_batch_bald_loses_little_by_sampling_the_outcomes(monkeypatch):
    votes = np.random.default_rng(0).dirichlet(np.ones(3) * 2, (40, 30))
    sampled = select_by_votes(votes, 9, "batch-bald")
    monkeypatch.setattr(information, "MOST_OUTCOMES", 3**9)
    exact = select_by_votes(votes, 9, "batch-bald")
    assert batch_information(votes[sampled]) > 0.995 * batch_information(votes[exact])


def test_batch_bald_passes_over_near_copies_even_after_the_members_are_told_apart():
    ways = np.eye(2)[[[0, 0, 1, 1], [0, 1, 0, 1]]]
    votes = np.repeat(ways, 10, axis=0) + np.random.default_rng(0).random((20, 4, 2)) * 1e-6
    picks = np.array(select_by_votes(votes / votes.sum(axis=2, keepdims=True), 8, "batch-bald"))
    assert ((picks.reshape(4, 2) < 10).sum(axis=1) == 1).all()


@given(seeds)
def test_committee_scores_equal_their_definitions(seed):
    votes = np.random.default_rng(seed).dirichlet(np.ones(4), (20, 5))
    for at, members in enumerate(votes):
        counts = np.bincount(members.argmax(axis=1))
        mean_kl = np.mean([stats.entropy(member, members.mean(axis=0)) for member in members])
        assert committee.bald(votes)[at] == pytest.approx(mean_kl)
        assert committee.vote_entropy(votes)[at] == pytest.approx(stats.entropy(counts))
        assert committee.variance(votes)[at] == pytest.approx(
            np.trace(np.cov(members.T, bias=True))
        )
        assert committee.disagreement(votes)[at] == (counts.max() < 5)


def test_bald_ignores_mere_overlap_where_entropy_does_not():
    overlap, dispute = [[0.5, 0.5], [0.5, 0.5]], [[0.99, 0.01], [0.11, 0.89]]
    votes = np.array([overlap, dispute])
    assert committee.bald(votes)[0] == 0
    members = votes.swapaxes(0, 1)
    assert nl.select(None, 1, proba=members, strategy="bald")[0] == 1
    assert nl.select(None, 1, proba=members, strategy="entropy")[0] == 0


@pytest.mark.parametrize("kind", ["linear", "mixed", "missing a class", "trees"])
def test_a_committee_of_given_models(kind):
    problem = Problem()
    X, y = problem.known, problem.y
    if kind == "trees":
        model = make_pipeline(
            StandardScaler(), RandomForestClassifier(9, min_samples_leaf=4, random_state=0)
        )
        scaled = model.fit(X, y)[0].transform(problem.X)
        votes = [tree.predict_proba(scaled) for tree in model[-1].estimators_]
    else:
        model = [LogisticRegression().fit(X[at::4], y[at::4]) for at in range(4)]
        model += [GaussianNB().fit(X, y)] * (kind == "mixed")
        votes = [member.predict_proba(problem.X) for member in model]
    if kind == "missing a class":
        model.append(LogisticRegression().fit(X[y > 0], y[y > 0]))
        votes.append(np.pad(model[-1].predict_proba(problem.X), ((0, 0), (1, 0))))
    expected = ranked(committee.bald(np.stack(votes, axis=1)), 5)
    assert nl.select(problem.X, 5, model=model, strategy="bald").tolist() == expected


@pytest.mark.parametrize(
    ("model", "kind"),
    [(LogisticRegression(), "bootstrap"), (RandomForestClassifier(9, random_state=1), "seed")],
)
def test_refitted_committees_disagree_near_the_boundary(model, kind):
    X = np.random.default_rng(0).uniform(-1, 1, (1000, 2))
    known = {"X_labelled": X[:30], "y_labelled": X[:30].sum(axis=1) > 0}
    picks = nl.select(X, 20, model=model, strategy=f"disagreement,committee={kind}", **known)
    assert np.median(abs(X[picks].sum(axis=1))) < 0.5 * np.median(abs(X.sum(axis=1)))


def test_gradient_length_has_the_published_value():
    learner_row, p = [0.8, -0.5], expit(0.4 - 1.1 * 0.8 + 0.7 * -0.5)
    length = gradients.expected_residual(np.array([[1 - p, p]]))[0] * np.linalg.norm(
        [1, *learner_row]
    )
    assert length == pytest.approx(0.5813769, abs=5e-8)


@pytest.mark.parametrize("classes", [2, 4])
def test_gradient_length_equals_brute_force(classes):
    problem = Problem(classes)
    lengths = [p @ np.linalg.norm(each, axis=1) for p, each in map(problem.gradients, problem.X)]
    assert problem.select("gradient-length,standardise=false", 9) == ranked(lengths, 9)

    def standardised(X):
        return nl.select(X, 9, proba=problem.proba, strategy="gradient-length").tolist()

    plain = nl.select(
        stats.zscore(problem.X),
        9,
        proba=problem.proba,
        strategy="gradient-length,standardise=false",
    )
    assert standardised(problem.X * [1, 1000, 0.01, 5] + 7) == plain.tolist()


def fisher_scores(problem):
    def information(row):
        p, each = problem.gradients(row)
        return sum(chance * np.outer(g, g) for chance, g in zip(p, each, strict=True))

    fisher = sum(map(information, problem.known))
    inverse = np.linalg.inv(fisher + np.eye(len(fisher)) / problem.model.C)
    return np.array([np.sum(inverse * information(row)) for row in problem.X])


@pytest.mark.parametrize("classes", [2, 4])
def test_fisher_gradient_equals_brute_force(classes):
    problem = Problem(classes)
    assert problem.select("fisher-gradient", 9) == ranked(fisher_scores(problem), 9)


def test_the_factored_fisher_gradient_loses_little(monkeypatch):
    monkeypatch.setattr("nextlabel.query.model_change.EXACT_FISHER_WORK", 0)
    problem = Problem(5, rows=500, labels=150, width=12)
    exact = fisher_scores(problem)
    assert exact[problem.select("fisher-gradient", 25)].sum() > 0.95 * np.sort(exact)[-25:].sum()


def design_value(problem, name):
    def information(rows):
        q, h = problem.model.predict_proba(rows).max(axis=1), np.c_[rows, np.ones(len(rows))]
        return h.T @ (h * (q * (1 - q))[:, None])

    pool = np.c_[problem.X, np.ones(len(problem.X))]
    start = information(problem.known) + np.eye(pool.shape[1]) / problem.model.C

    def value(picks):
        covariance = np.linalg.inv(start + (information(problem.X[picks]) if picks else 0))
        if name == "d-optimal":
            return -np.linalg.slogdet(covariance)[1]
        return -(
            np.trace(covariance)
            if name == "a-optimal"
            else np.vecdot(pool @ covariance, pool).mean()
        )

    return value


@pytest.mark.parametrize("name", ["d-optimal", "a-optimal", "v-optimal"])
@pytest.mark.parametrize("classes", [2, 3])
def test_rank_one_updates_equal_working_it_out_afresh(name, classes, monkeypatch):
    problem = Problem(classes, rows=150)
    value = design_value(problem, name)
    best = greedily(10, 150, value)
    assert problem.select(name, 10) == best
    monkeypatch.setattr("nextlabel.query.model_change.DESIGN_SHORTLIST", 30)
    assert value(problem.select(name, 10)) - value([]) > 0.95 * (value(best) - value([]))


@pytest.mark.parametrize("loss", ["0/1", "log"])
def test_error_reduction_by_refits_equals_brute_force(loss):
    problem = Problem(rows=25, model=GaussianNB())
    assert problem.select(f"error-reduction,loss={loss}", 6) == ranked(-problem.risks(loss), 6)


@pytest.mark.parametrize("loss", ["0/1", "log"])
@pytest.mark.parametrize(
    ("classes", "model", "share"),
    [
        (2, None, 0.97),
        (3, None, 0.97),
        (2, GaussianProcessClassifier(4 * RBF(2), optimizer=None), 0.7),
    ],
)
def test_one_step_error_reduction_lowers_the_refitted_risk_as_much(loss, classes, model, share):
    problem = Problem(classes, model=model)
    gain = -problem.risks(loss)
    gain -= gain.mean()
    assert (
        gain[problem.select(f"error-reduction,loss={loss}", 6)].sum()
        > share * np.sort(gain)[-6:].sum()
    )


@given(seeds, st.sampled_from([0, 70]), st.sampled_from([2, 30]), st.booleans())
def test_coreset_equals_brute_force(seed, labels, width, weighted):
    random = np.random.default_rng(seed)
    X, known = random.standard_normal((300, width)), random.standard_normal((labels, width))
    weight = (lambda features: expit(features[:, 0])) if weighted else None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(coreset, "WORKING_ROWS", 16)
        picks = nl.select(X, 12, strategy=nl.Strategy(weight, "coreset"), X_labelled=known).tolist()
    for step in range(0 if labels else 1, 12):
        gaps = cdist(X, np.vstack([known, X[picks[:step]]])).min(axis=1)
        assert picks[step] == (gaps * (weight(X) if weighted else 1)).argmax()


@given(seeds)
def test_dpp_equals_greedy_determinants(seed):
    random = np.random.default_rng(seed)
    X, quality = random.standard_normal((30, 3)), random.random(30)
    kernel = np.outer(quality, quality) * np.exp(-cdist(X, X, "sqeuclidean") / 3)
    expected = greedily(6, 30, lambda picks: np.linalg.det(kernel[np.ix_(picks, picks)]))
    assert greedy_volume(X, quality, 3, 6).tolist() == expected


def test_badge_draws_as_k_means_plus_plus_does():
    problem = Problem(rows=6)
    residuals = problem.proba - np.eye(3)[problem.proba.argmax(axis=1)]
    embedded = np.array(list(map(np.kron, residuals, problem.X)))
    apart, first = (
        cdist(embedded, embedded, "sqeuclidean"),
        np.linalg.norm(embedded, axis=1).argmax(),
    )
    chances = {}
    for second in np.flatnonzero(apart[first]):
        nearest = np.minimum(apart[first], apart[second])
        for third in np.flatnonzero(nearest):
            chances[first, second, third] = (
                apart[first, second] / apart[first].sum() * nearest[third] / nearest.sum()
            )
    drawn = Counter(
        tuple(nl.select(problem.X, 3, proba=problem.proba, strategy="badge", seed=seed))
        for seed in range(1500)
    )
    assert drawn.keys() <= chances.keys()
    for batch, chance in chances.items():
        assert stats.binomtest(drawn[batch], 1500, chance).pvalue > 1e-4


def test_sampled_draws_in_proportion_to_the_score():
    proba, strategy = np.array([0.5, 0.7, 0.8, 1.0]), nl.Strategy("margin", "sampled", power=2)
    drawn = [
        nl.select(None, 1, proba=proba, strategy=strategy, seed=seed)[0] for seed in range(1500)
    ]
    weights = np.array([1, 0.6, 0.4]) ** 2
    assert stats.chisquare(np.bincount(drawn), 1500 * weights / weights.sum()).pvalue > 0.001


def test_cluster_takes_the_best_of_each_cluster():
    random = np.random.default_rng(0)
    cluster, proba = np.arange(40) % 4, random.uniform(0.5, 0.7, 40)
    X = 20 * np.eye(4)[cluster] + random.standard_normal((40, 4))
    expected = {np.where(cluster == at, proba, 1).argmin() for at in range(4)}
    assert set(nl.select(X, 4, proba=proba, strategy="margin+cluster")) == expected


@pytest.mark.parametrize("width", [3, 100])
def test_sampled_facility_location_covers_nearly_as_well_as_exact(width, monkeypatch):
    random = np.random.default_rng(0)
    X = random.standard_normal((5000, width), np.float32)
    X += random.standard_normal((15, width), np.float32)[random.integers(15, size=5000)]
    scale = np.median(pdist(X[:500], "sqeuclidean"))

    def coverage():
        picks = nl.select(X, 50, strategy="facility")
        return np.exp(-cdist(X, X[picks], "sqeuclidean").min(axis=1) / scale).sum()

    sampled = coverage()
    monkeypatch.setattr("nextlabel.query.batch_rules.EXACT_FACILITY_ROWS", 5000)
    assert sampled > 0.99 * coverage()


@pytest.mark.parametrize("method", CALIBRATIONS)
@pytest.mark.parametrize("classes", [2, 3])
def test_calibration_undoes_overconfidence(method, classes):
    random = np.random.default_rng(0)
    logits = random.standard_normal((6000, classes))
    truth, bold = softmax(logits, axis=1), softmax(4 * logits, axis=1)
    calibrated = CALIBRATIONS[method](
        bold, (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    )(bold)
    assert abs(calibrated - truth).mean() < 0.25 * abs(bold - truth).mean()


@pytest.mark.parametrize("method", CALIBRATIONS)
def test_calibration_is_fitted_on_held_out_predictions(method):
    """A forest is sure of the noise that it trained on; only held-out rows show that it knows nothing."""
    random, seen = np.random.default_rng(0), []
    X, y = random.standard_normal((500, 3)), random.integers(2, size=200)
    strategy = nl.Strategy(lambda proba: seen.append(proba) or entropy(proba), calibrate=method)
    forest = RandomForestClassifier(5, random_state=0).fit(X[:200], y)
    nl.select(X[200:], 5, model=forest, strategy=strategy, X_labelled=X[:200], y_labelled=y)
    assert abs(seen[0] - 0.5).mean() < 0.1 < abs(forest.predict_proba(X[200:]) - 0.5).mean()


def test_density_weighting_equals_brute_force():
    problem = Problem()
    similarity = np.exp(
        -cdist(problem.X, problem.X, "sqeuclidean") / np.median(pdist(problem.X, "sqeuclidean"))
    )
    scores = entropy(problem.proba) * ((similarity.sum(axis=1) - 1) / 59) ** 0.7
    assert problem.select("entropy,density=0.7", 9) == ranked(scores, 9)


@pytest.mark.parametrize("safeguard", ["density=1", "outliers=0.03"])
@pytest.mark.parametrize("rows", [500, 20_000])
def test_safeguards_stop_the_chase_after_outliers(safeguard, rows):
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, 2))
    X[:10] = np.c_[np.zeros(10), random.choice([-1, 1], 10) * random.uniform(15, 40, 10)]
    given = {"proba": expit(3 * X[:, 0])}
    assert (nl.select(X, 10, strategy="margin", **given) < 10).all()
    picks = nl.select(X, 10, strategy=f"margin,{safeguard}", **given)
    assert (picks >= 10).all()
    assert abs(X[picks, 0]).max() < 0.2


def test_exploration_takes_its_share_even_one_row_at_a_time(blobs):
    X, y = blobs
    learner = nl.Learner(X, model=LogisticRegression(), strategy="margin,explore=0.25")
    learner.tell(range(20), y[:20])
    for size in [40] + [1] * 80:
        ids = learner.ask(size)
        learner.tell(ids, y[ids])
    chosen_by = [answer["strategy"] for answer in learner.history[20:]]
    assert chosen_by[:40].count("explore") == 10
    assert 10 <= chosen_by[40:].count("explore") <= 30


@pytest.mark.parametrize("threshold", [0.137, 0.5, 0.802])
def test_a_threshold_is_found_in_about_log2_labels(threshold):
    x = np.linspace(0, 1, 2**10 + 1)[:, None]
    learner = nl.Learner(x * 1000, model=SVC(kernel="linear", C=1e4), strategy="margin")
    learner.tell([0, 2**10], [False, True])
    learner.run(lambda rows: rows[:, 0] >= 1000 * threshold, budget=11, batch=1)
    labelled = sorted(learner.labels.items())
    (gap,) = [b - a for (a, low), (b, high) in pairwise(labelled) if low != high]
    assert gap == 1


def test_uncertainty_gets_stuck_on_a_missed_cluster_and_auto_does_not():
    random = np.random.default_rng(0)
    X = np.vstack([random.standard_normal((1800, 2)), random.normal([-6, 0], 0.4, (200, 2))])
    y = (X[:, 0] > 0) | (np.arange(2000) >= 1800)

    def cluster_accuracy(strategy):
        model = RandomForestClassifier(30)
        learner = nl.Learner(X, model=model, strategy=strategy)
        learner.tell(range(30), y[:30])
        for _ in range(6):
            ids = learner.ask(10)
            learner.tell(ids, y[ids])
        return learner.predict(X[1800:]).mean()

    assert cluster_accuracy("margin") < 0.1
    assert cluster_accuracy("auto") > 0.9


@pytest.mark.parametrize(
    ("strategy", "options", "cause"),
    [
        ("bald", {"X_labelled": None, "y_labelled": None}, "pass X_labelled"),
        ("d-optimal", {"X_labelled": None, "y_labelled": None}, "pass X_labelled"),
        ("margin,calibrate=platt", {"X_labelled": None, "y_labelled": None}, "pass X_labelled"),
        ("bald", {"model": None, "proba": np.full((60, 2), 0.5)}, "an array for each member"),
        ("v-optimal", {"model": None, "proba": np.full((60, 2), 0.5)}, "the model itself"),
        ("bald,committee=trees", {}, "needs a random forest"),
        ("bald,committee=dropout", {}, "needs a torch module"),
        ("bald,committee=seed", {}, "same whatever its seed"),
        ("auto+dpp", {}, "takes no batch rule"),
        ("margin,members=3", {}, "no effect on margin"),
        ("margin,explore=2", {}, "from 0 to 1"),
        ("margin,densty=1", {}, "Did you mean 'density'"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(strategy, options, cause):
    with pytest.raises(nl.NextlabelError, match=cause):
        Problem().select(strategy, 3, **options)


@pytest.mark.parametrize("common", [0, 3, 1500])
def test_sparse_products_are_the_dense_ones_however_common_the_columns(common):
    random = np.random.default_rng(0)
    rates = np.r_[np.full(common, 0.5), np.full(2000, 0.003)]
    dense = random.standard_normal((700, len(rates))) * (random.random((700, len(rates))) < rates)
    found = products(sparse.csr_array(dense[:400]), sparse.csc_matrix(dense[400:]))
    assert np.allclose(found, dense[:400] @ dense[400:].T)
