"""The task of putting each row in one class."""

from nextlabel.project import Capability
from nextlabel.tasks.base import SingleChoice, lazy


class Classification(SingleChoice):
    capabilities = frozenset(Capability) - {
        Capability.SCALE,
        Capability.DEVIATIONS,
        Capability.PAIRS,
        Capability.RANKING,
        Capability.CONLL,
    }
    examples = "red", "blue"
    trainer_class = lazy(".trainer", "ClassTrainer")
    evaluator_class = lazy(".evaluator", "ClassEvaluator")
    lesson_class = lazy(".lesson", "ClassLesson")
    form_class = lazy("..forms", "ChoiceForm")
    columns_class = lazy(".columns", "ClassColumns")
    experiment_class = lazy(".experiment", "ClassExperiment")
