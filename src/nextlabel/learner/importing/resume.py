"""Go on with the project that a command made before."""

from nextlabel.errors import NextlabelError, listed
from nextlabel.features.plan import ColumnRoles
from nextlabel.learner.importing.create import ProjectConfig
from nextlabel.notes import counted, detail, note
from nextlabel.project.ledger import FILE_NAME
from nextlabel.project.store import Store
from nextlabel.tasks.kinds import NUMBER, task_settings


def resumed(config: ProjectConfig) -> Store | None:
    """The project that the config names or would make, if it is there."""
    file = config.file
    is_project = (file / FILE_NAME).is_file() or file.suffix == ".nextlabel"
    if not is_project and not (config.folder / FILE_NAME).is_file():
        return None
    store = Store.open(folder := file if is_project else config.folder)
    state = store.ledger.state
    if not is_project:
        query = "SELECT max(at) FROM arrivals WHERE origin = ?"
        if (read_at := store.ledger.query(query, file.name)[0][0]) is None:
            raise NextlabelError(
                f"{folder} is a project of another file. To go on with it, give its name in place "
                "of the file's. To make a new one, name it with -p."
            )
        if file.exists() and file.stat().st_mtime > read_at:
            note(f"{file} was saved after the project read it. `nextlabel add` takes in changes.")
    detail(
        f"Going on with {folder}: {len(state.labels):,} of {counted(state.rows, 'row')} labelled."
    )
    if unmet := _unmet(config, store):
        note(
            f"The project keeps its own settings, so these are passed over: {', '.join(unmet)}. "
            "`nextlabel classes` and `nextlabel columns` change them."
        )
    return store


def _unmet(config: ProjectConfig, store: Store) -> list[str]:
    state, usual = store.ledger.state, ProjectConfig(config.file, config.folder)
    has = state.settings | state.settings["roles"] | {"find": state.sought and str(state.sought)}
    roles = config.roles
    if config.pair:
        roles = ColumnRoles()
    elif roles != ColumnRoles() and store.corpus.from_file:
        roles = roles.resolved(store.corpus.rows.columns)
    given = {name: value for name, value in vars(roles).items() if value}
    for name in ("encoder", "find", "audit", "seed", "task"):
        if getattr(config, name) != getattr(usual, name):
            given[name] = getattr(config, name)
    if config.scale:
        given["scale"] = task_settings(NUMBER, config.scale, has_classes=False)["scale"]
    unmet = [f"--{name}" for name, value in given.items() if value != has.get(name)]
    new = [name for name in config.classes if state.classes.find(name) is None]
    return unmet + [f"--classes {listed(new)}"] * bool(new)
