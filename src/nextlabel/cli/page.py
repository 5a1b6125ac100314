"""Commands for the labelling page."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nextlabel.cli import options
from nextlabel.cli.options import taking_config
from nextlabel.errors import NextlabelError
from nextlabel.notes import detail


@taking_config
def label(
    config: options.Bundle,
    strategy: options.StrategyName = None,
    who: options.Who = None,
    team: Annotated[
        bool, Option("--team", help="Ask for a name, for people who share this machine.")
    ] = False,
    overlap: Annotated[
        float | None, options.share_option("The share of rows that a second person labels too.")
    ] = None,
    minutes: Annotated[
        float, Option(help="Rows in a closed tab go to other people after this long.")
    ] = 15,
    images: Annotated[
        list[Path] | None, Option(metavar="FOLDER", help="Also show images from this folder.")
    ] = None,
    host: Annotated[
        str | None, Option(help="Let others in by invitation, at an address such as 0.0.0.0.")
    ] = None,
    url: Annotated[str | None, Option(help="The address of a proxy in front of the page.")] = None,
    port: options.Port = None,
    no_browser: options.NoBrowser = False,
) -> None:
    """Label a file or a project in the browser."""
    from nextlabel.features.fields import FieldFinder
    from nextlabel.learner.ask import checked_strategy
    from nextlabel.learner.importing.create import ProjectConfig, create_project, resumed
    from nextlabel.web.session import Site
    from nextlabel.web.worker import Worker

    wanted = ProjectConfig.of(**config)
    site = Site(wanted.folder, strategy, 60 * minutes, who, team, overlap, images or ())
    site.check()
    if project := resumed(wanted):
        site.folder = project.store.folder or site.folder
    checked_strategy(strategy, (project.ledger.state.settings if project else wanted).audit)
    site.worker = Worker(site.folder.absolute(), strategy)
    site.worker.start()  # it loads its libraries while the file is read
    try:
        from nextlabel.web.server import serve

        if project is None:
            if (unmade := wanted.suited_to(wanted.read()))[0].lacks_classes:
                site.unmade = wanted, table = unmade
                FieldFinder(table.frame).resolved(
                    wanted.roles
                )  # a misspelt column is best named here
            else:
                project = create_project(*unmade, fetch=False)
        serve(site, project, host=host, port=port, url=url, browser=not no_browser)
    finally:
        site.worker.stop()


def demo_page(port: int | None, no_browser: bool) -> None:
    from nextlabel.web.demo import digits_project
    from nextlabel.web.server import serve
    from nextlabel.web.session import Site

    folder = Path("digits.nextlabel")
    serve(Site(folder), digits_project(folder), port=port, browser=not no_browser)


def guidelines(
    project: options.Project,
    file: Annotated[Path | None, Argument(help="A text file that holds the new version.")] = None,
    version: Annotated[int | None, Option(help="Show this earlier version.")] = None,
) -> None:
    """Show or replace the guidelines that labellers read."""
    from nextlabel.io.text import read_document
    from nextlabel.tasks.base import open_ledger

    ledger = open_ledger(project)
    if file:
        ledger.add_guidelines(read_document(file))
    versions = ledger.state.guidelines
    if (version := version or max(versions, default=0)) not in versions:
        raise NextlabelError(
            f"The latest version is {max(versions)}."
            if versions
            else "There are no guidelines yet."
        )
    print(f"Version {version}:", file=sys.stderr)
    print(versions[version])


def invite(
    project: options.Project,
    name: Annotated[str, Argument(help="The person's name, as others will see it.")],
    owner: Annotated[
        bool, Option("--owner", help="Let them change the project, settle conflicts and export.")
    ] = False,
    revoke: Annotated[
        bool, Option("--revoke", help="Make their link stop working at once.")
    ] = False,
) -> None:
    """Print a personal link to the page, or revoke one."""
    from nextlabel.learner import learner

    if owner and revoke:
        raise NextlabelError("Give only one of --owner and --revoke.")
    if revoke:
        learner.open(project).revoke(name)
        detail("That link no longer works. The person's answers stay.")
    else:
        print(learner.open(project).invite(name, owner=owner))
