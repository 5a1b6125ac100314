"""Rules of the source that `lint-imports` cannot state. Each check is first shown a breach."""

import ast
import re
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import nextlabel
from nextlabel.tasks.registry import TASKS

SOURCE = Path(nextlabel.__file__).parent
KINDS = {name: where for name, where in TASKS.items() if where.startswith("nextlabel.")}
PACKAGES = {where.rpartition(".")[0] for where in KINDS.values()}
NAMES = "|".join(KINDS)
CONTAINERS = {
    "dict",
    "list",
    "set",
    "defaultdict",
    "deque",
    "Counter",
    "WeakKeyDictionary",
    "WeakValueDictionary",
}


def modules(*but):
    for path in sorted(SOURCE.rglob("*.py")):
        parts = path.relative_to(SOURCE.parent).with_suffix("").parts
        if parts[1] not in but:
            yield ".".join(parts).removesuffix(".__init__"), path.read_text("utf-8")


def imports_in(text):
    """Wherever they stand: also in functions, and for type checking only."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def circle_among(texts):
    def module_of(name):
        return name if name in texts else name.rpartition(".")[0]

    graph = {
        name: set(map(module_of, imports_in(text))) & texts.keys() for name, text in texts.items()
    }
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return None


def test_no_import_goes_in_a_circle():
    assert circle_among({"p.a": "from p.b import x", "p.b": "def f():\n    from p import a"})
    assert circle_among(dict(modules("data"))) is None


def kind_tests(text):
    """Wherever Python code could tell the kinds apart, other than by a named capability."""

    def is_the_task(node):
        return re.search(r"(^|[._])(task|task_class\(.*\)|task_of\(.*\))$", ast.unparse(node))

    def is_a_name(node):
        return ast.unparse(node) == "DEFAULT_TASK" or getattr(node, "value", None) in [*KINDS]

    yield from (name for name in imports_in(text) if name.startswith(tuple(PACKAGES)))
    for node in ast.walk(ast.parse(text)):
        suspects = []
        if isinstance(node, ast.Compare):
            sides = [node.left, *node.comparators]
            if not all(isinstance(operator, ast.Is | ast.IsNot) for operator in node.ops):
                suspects = sides
        elif isinstance(node, ast.Subscript):
            suspects = [node.slice]
        elif isinstance(node, ast.Match):
            suspects = [node.subject]
        elif isinstance(node, ast.Call) and re.search(
            r"^(isinstance|issubclass|hasattr|type)$|\.get$", ast.unparse(node.func)
        ):
            suspects = node.args[:1]
            if re.search(
                r"Task|Trainer|Questions|Evaluator|Columns\b|Form\b|Target",
                ast.unparse(node.args[1:2]),
            ):
                yield ast.unparse(node)
        if any(map(is_the_task, suspects)) or (
            isinstance(node, ast.Compare)
            and "kind" in ast.unparse(node)
            and any(map(is_a_name, suspects))
        ):
            yield ast.unparse(node)


@pytest.mark.parametrize(
    "breach",
    [
        "now.task == 'number'",
        "state.settings.task in ('a', 'b')",
        "kind != DEFAULT_TASK",
        "NOUNS[config.task]",
        "NOUNS.get(task)",
        "match now.task:\n    case _: pass",
        "isinstance(state.task, Anything)",
        "isinstance(project.questions, PairQuestions)",
        "hasattr(task_of(state), 'swapped')",
        "def f():\n    from nextlabel.tasks.preference.task import TIE",
    ],
)
def test_a_test_of_the_kind_would_be_found(breach):
    assert list(kind_tests(breach))


def test_only_the_tasks_know_the_kinds():
    assert {name: found for name, text in modules("tasks") if (found := [*kind_tests(text)])} == {}


def test_the_code_branches_only_on_these_capabilities():
    """Any other is only ever required, so that none can stand in for a kind's name."""
    asked = {
        (name.removeprefix("nextlabel."), capability)
        for name, text in modules("tasks")
        for capability in re.findall(r"\.can\(\s*([^)\s]*)|\.capabilities\b", text)
    }
    assert asked == {
        ("project.task", ""),
        ("project.task", "capability"),
        ("cli.projects", "Capability.SECOND_LOOK"),  # these two recommend `recheck`
        ("evaluation.figures", "Capability.SECOND_LOOK"),
        ("learner.importing.create", "Capability.CLASS_CHANGES"),  # the page asks for classes
    }


def test_only_a_widget_knows_the_kind_in_the_page():
    def tests_of(text):
        return re.findall(
            rf"\btask\b(?! has).*|[=!]=+ *[\"'](?:{NAMES})[\"']",
            re.sub(r"//.*|/\*(?s:.*?)\*/", "", text),
        )

    assert all(map(tests_of, ['if (project.status.task === "x") go();', 'kind !== "number"']))
    found = {
        path.name: tests_of(path.read_text("utf-8")) for path in SOURCE.glob("web/static/*.js")
    }
    assert {name: len(lines) for name, lines in found.items() if lines} == {
        "project.js": 1,  # hands the name to
        "widget.js": 2,  # which imports that kind's widget
    }


def test_sql_stays_with_the_ledger():
    holds_sql = re.compile(
        r"\b(SELECT|INSERT INTO|PRAGMA)\b|import sqlite3|ledger\.(query|append)\("
    ).search
    assert holds_sql(dict(modules())["nextlabel.project.history"])
    assert [name for name, text in modules("project") if holds_sql(text)] == [
        "nextlabel.io.database",  # the user's own database
    ]


def module_state(text):
    """Empty containers at the top of a module, which can only be there to be filled, and `global`."""
    tree = ast.parse(text)
    yield from (
        name for node in ast.walk(tree) if isinstance(node, ast.Global) for name in node.names
    )
    for node in tree.body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            value = ast.unparse(node.value)
            if value in ("{}", "[]") or re.fullmatch(
                rf"(\w+\.)?({'|'.join(CONTAINERS)})\(\w*\)", value
            ):
                yield re.split(r"\W", ast.unparse(node))[0]


def test_no_module_keeps_state_but_the_registries():
    assert [*module_state("a = WeakKeyDictionary()\nb: list = []\ndef f():\n    global c")] == [
        "c",
        "a",
        "b",
    ]
    found = {name for _, text in modules("data") for name in module_state(text)}
    assert found == {"SCORES", "BATCH_RULES"}
