"""A judge compares two items."""

from collections.abc import Sequence

from nextlabel.features.roles import ColumnRoles
from nextlabel.project import State
from nextlabel.tasks.forms import ChoiceForm, Shown
from nextlabel.tasks.preference.task import OUTCOMES


class PairForm(ChoiceForm):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.task = (
            "The row holds two items, first and second. Say which is better. Their order is random "
            "and means nothing. It is a tie only if they are equally good."
        )

    def columns(self, names: list[str], roles: ColumnRoles) -> list[str]:
        """With the prompt that both items answer."""
        return list(dict.fromkeys([roles.group, *names])) if roles.group else names

    def combined(self, sides: Sequence[Shown], roles: ColumnRoles) -> Shown:
        """An item with nothing to show leaves nothing to compare."""
        first, second = sides
        if any(item.is_empty or len(item.images) < len(item.sources) for item in sides):
            return Shown({}, [], False)
        context = roles.group
        cells = {name: text for name, text in first.cells.items() if name == context}
        for side, item in zip(OUTCOMES, sides, strict=False):
            cells |= {
                f"{side}: {name}": text for name, text in item.cells.items() if name != context
            }
        for at in range(2 * len(first.sources)):
            cells[f"image {at + 1}"] = f"of the {OUTCOMES[at // len(first.sources)]} item"
        return Shown(cells, first.sources + second.sources, first.is_cut or second.is_cut)
