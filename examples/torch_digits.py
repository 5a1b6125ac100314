"""Label digits for a small network of your own, choosing them by dropout and BADGE."""

import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

import nextlabel as nl

pixels, digits = load_digits(return_X_y=True)
images = (pixels / 16).reshape(-1, 1, 8, 8)
pool, test, answers, test_answers = train_test_split(images, digits, random_state=0)

torch.manual_seed(0)
network = nn.Sequential(
    nn.Conv2d(1, 16, 3), nn.ReLU(), nn.Flatten(), nn.Dropout(0.25), nn.Linear(16 * 36, 10)
).to("cuda" if torch.cuda.is_available() else "cpu")


def train(module, X, y):
    optimiser = torch.optim.Adam(module.parameters(), lr=0.01)
    for _ in range(60):
        optimiser.zero_grad()
        nn.functional.cross_entropy(module(X), y).backward()
        optimiser.step()


learner = nl.Learner(
    pool, classes=range(10), model=nl.TorchModel(network, train), strategy="bald+badge"
)
for _ in range(5):
    ids = learner.ask(30)
    learner.tell(ids, answers[ids])  # here a person would look at learner.rows(ids)
    estimate = learner.estimate(test=(test, test_answers))
    print(f"{estimate.labels} labels: accuracy {estimate.accuracy.value:.3f}")
