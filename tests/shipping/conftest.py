import pytest

from nextlabel.shipping import blends, student


@pytest.fixture(autouse=True)
def _a_quick_student(monkeypatch):
    monkeypatch.setattr(student, "HIDDEN", (48,))
    monkeypatch.setattr(student, "STEPS", (250, 250))
    monkeypatch.setattr(blends, "BLENDS", 2)
