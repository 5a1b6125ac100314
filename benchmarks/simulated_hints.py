"""Hint columns of several kinds, made up for a labelled file.

Each function takes the rows as a matrix, their classes as 0 to k - 1, and a random generator. It
gives, for each of its columns, the classes that are hinted (-1 for a blank) and a confidence or None.
"""

import numpy as np
from scipy.stats import zscore
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier


def standardised(matrix):
    return np.arcsinh((matrix - matrix.mean(axis=0)) / (matrix.std(axis=0) + 1e-9))


def regions(matrix, random):
    """A smooth random function of the features, with mean 0 and deviation 1."""
    rows = standardised(matrix)
    return zscore(np.sin(zscore(rows @ rows[random.integers(len(rows), size=3)].T)).sum(axis=1))


def another_class(y, random):
    return (y + random.integers(1, y.max() + 1, len(y))) % (y.max() + 1)


def weak_proba(matrix, y, random):
    """From a model that had few labels and half of the columns."""
    rows = standardised(matrix)[:, random.permutation(matrix.shape[1])[::2]]
    some = random.permutation(len(y))[: 60 + 4 * y.max()]
    some = np.union1d(some, np.unique(y, return_index=True)[1])
    return LogisticRegression(C=0.3, max_iter=300).fit(rows[some], y[some]).predict_proba(rows)


def language_models(matrix, y, random, shares_right):
    """They err on rows that are hard for all of them: by class, by region, and near a boundary."""
    proba, places = weak_proba(matrix, y, random), np.arange(len(y))
    boundary = -zscore(proba[places, y])
    proba[places, y] = -1
    shared = random.normal(size=y.max() + 1)[y] / 2 + regions(matrix, random) + boundary / 2
    shared += random.normal(size=len(y))
    usual = another_class(np.arange(y.max() + 1), random)[y]
    kinds = [usual, proba.argmax(axis=1), another_class(y, random)]
    mistakes = np.choose(random.choice(3, len(y), p=[0.4, 0.4, 0.2]), kinds)
    columns = []
    for share in shares_right:
        hard = zscore(shared + random.normal(size=len(y)))
        said = np.where(hard > np.quantile(hard, share), mistakes, y)
        sure = np.round(20 / (1 + np.exp(hard + random.normal(0, 1.3, len(y)) - 2))) * 5
        columns.append((said, sure))
    return columns


def llm(matrix, y, random):
    """80% right, with a coarse confidence."""
    return language_models(matrix, y, random, [0.8])


def misleading(matrix, y, random):
    """The same, but surest where it is wrong."""
    return [(said, 100 - sure) for said, sure in llm(matrix, y, random)]


def blanks(matrix, y, random):
    """The same with no confidence, and blank on 70% of the rows."""
    said = llm(matrix, y, random)[0][0]
    return [(np.where(random.random(len(y)) < 0.7, -1, said), None)]


def several(matrix, y, random):
    """Three with shared errors, of which one has a confidence."""
    first, *others = language_models(matrix, y, random, [0.8, 0.75, 0.65])
    return [first, *((said, None) for said, _ in others)]


def model(matrix, y, random):
    """A weak model's predictions, with its confidence."""
    proba = weak_proba(matrix, y, random)
    return [(proba.argmax(axis=1), proba.max(axis=1))]


def rules(matrix, y, random):
    """Twelve columns, each the purest leaf of a small tree that saw a few labels."""
    columns = []
    for sought in np.resize(random.permutation(y.max() + 1), 12):
        some = np.append(random.permutation(len(y))[:300], np.flatnonzero(y == sought)[:10])
        tree = DecisionTreeClassifier(max_depth=3, min_samples_leaf=8, max_features=0.3)
        tree.set_params(random_state=int(random.integers(2**31)))
        purity = tree.fit(matrix[some], y[some] == sought).predict_proba(matrix)[:, 1]
        columns.append((np.where(purity == purity.max(), sought, -1), None))
    return columns


def old(matrix, y, random):
    """Old labels, of which 2% are wrong: half as slips, and half for a class that is alike."""
    proba = weak_proba(matrix, y, random)
    proba[np.arange(len(y)), y] = -1
    wrong = np.where(random.random(len(y)) < 0.5, proba.argmax(axis=1), another_class(y, random))
    return [(np.where(random.permutation(len(y)) < 0.02 * len(y), wrong, y), None)]


def random(matrix, y, random):
    """Classes and confidences that say nothing."""
    return [(random.integers(y.max() + 1, size=len(y)), random.random(len(y)))]


def contrary(matrix, y, random):
    """Never right."""
    return [(another_class(y, random), random.random(len(y)))]


KINDS = llm, misleading, blanks, several, model, rules, old, random, contrary
