"""Write `predict.py`: the source of a kind's `Model`, and of everything in nextlabel that it uses."""

import ast
import inspect
import symtable
from collections.abc import Iterator
from importlib import import_module

HEAD = '''"""A model that nextlabel wrote. README.md says what was measured on it.

    from predict import predict
    predict([{"a column": "its cell"}])

As a program, it reads JSON Lines and writes a line for each.
"""
'''
TAIL = '''@functools.cache
def load() -> Model:
    """Call it at start-up, or else the first prediction waits for it."""
    return {name}(Path(__file__).parent)


def predict(rows: Iterable[Any]) -> list[dict[str, Any]]:
    """For each row, its `label` (None where the model abstains), `confidence` and `unfamiliar`."""
    return load().predict(rows)


if __name__ == "__main__":
    rows = []
    for number, line in enumerate(sys.stdin.buffer, 1):
        try:
            rows += [json.loads(line)] if line.strip() else []
        except ValueError:
            sys.exit(f"Error: Line {{number}} is not JSON. Give one row on each line.")
    try:
        answers = predict(rows)
    except NextlabelError as error:
        sys.exit(f"Error: {{error}}")
    for answer in answers:
        print(json.dumps(answer))
'''


def program(model: type) -> str:
    imports, parts = {"import functools", "import sys"}, list[str]()
    homes: dict[str, str] = {}

    def include(module: str, name: str) -> None:
        source = inspect.getsource(import_module(module))
        statement = next((s for s in ast.parse(source).body if name in _defined(s)), None)
        if statement is None:  # a builtin
            return
        if isinstance(statement, ast.Import | ast.ImportFrom):
            if (origin := getattr(statement, "module", "")).startswith("nextlabel."):
                include(origin, name)
            else:
                statement.names = [a for a in statement.names if name == (a.asname or a.name)]
                imports.add(ast.unparse(statement))
            return
        if name in homes:
            assert homes[name] == module, f"{homes[name]} and {module} both define {name}"
            return
        for one in _defined(statement):
            assert homes.setdefault(one, module) == module, f"{one} is defined twice"
        first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])
        text = "\n".join(source.split("\n")[first - 1 : statement.end_lineno])
        for used in sorted(set(_globals_in(symtable.symtable(text, module, "exec")))):
            include(module, used)
        parts.append(text)

    include(model.__module__, model.__name__)
    head = HEAD + "\n" + "\n".join(sorted(imports, key=lambda line: (line[0] == "f", line)))
    return "\n\n\n".join([head, *parts, TAIL.format(name=model.__name__)])


def _defined(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return [one.asname or one.name for one in statement.names]
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    targets = [statement.target] if isinstance(statement, ast.AnnAssign) else []
    targets += getattr(statement, "targets", [])
    return [node.id for one in targets for node in ast.walk(one) if isinstance(node, ast.Name)]


def _globals_in(scope: symtable.SymbolTable) -> Iterator[str]:
    yield from (s.get_name() for s in scope.get_symbols() if s.is_global() and s.is_referenced())
    for child in scope.get_children():
        yield from _globals_in(child)
