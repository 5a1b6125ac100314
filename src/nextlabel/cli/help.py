"""What Typer does not do for us: help in sections without Rich, and stricter parsing."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from typer.core import TyperCommand, TyperGroup

from nextlabel.errors import without_passwords

OPTION_SECTIONS = {
    "The kind of label": ("--task", "--find", "--scale", "--pair"),
    "Columns": ("--id", "--use", "--ignore", "--show", "--group", "--features", "--encoder"),
    "Several people": ("--team", "--overlap", "--minutes", "--host"),
    "Reading the file": ("--header-row", "--sep", "--encoding", "--sheet", "--query", "--dates"),
}
MOST_IN_ONE_LIST = 20


def _write(formatter: Any, lines: Iterable[tuple[str, tuple[str, str]]]) -> None:
    sections: dict[str, list[tuple[str, str]]] = {}
    for title, line in lines:
        sections.setdefault(title, []).append(line)
    for title, section in sections.items():
        with formatter.section(title):
            formatter.write_dl(section)


class Group(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """A complaint about the arguments may quote a database's URL."""
        try:
            return super().invoke(ctx)
        except Exception as error:
            if isinstance(message := getattr(error, "message", None), str):
                error.message = without_passwords(message)  # type: ignore[attr-defined]
            raise

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        commands: dict[str, Any] = dict(self.commands)
        width = max(map(len, commands))
        _write(
            formatter,
            (
                (command.rich_help_panel, (name.ljust(width), command.get_short_help_str(200)))
                for name, command in commands.items()
            ),
        )


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Of an option that takes one value, Typer would silently keep the last."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                ctx.fail(f"Give {option.opts[0]} only once.")
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        parameters = self.get_params(ctx)
        sections = OPTION_SECTIONS if len(parameters) > MOST_IN_ONE_LIST else {}
        titles = {option: title for title, some in sections.items() for option in some}
        lines = [
            (titles.get(one.opts[0], f"{one.param_type_name.title()}s"), line)
            for one in parameters
            if (line := one.get_help_record(ctx))
        ]
        order = ["Arguments", "Options", *sections]
        _write(formatter, sorted(lines, key=lambda line: order.index(line[0])))
