"""Listening tests."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from tonotope.cli.options import AsJson, Overwrite
from tonotope.cli.printing import print_json, print_table, say
from tonotope.plumbing.outputs import Outputs

if TYPE_CHECKING:
    from tonotope.listening.database import Database
    from tonotope.listening.experiment import Experiment

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Run and analyse a listening test.")
Folder = Annotated[Path, Argument(metavar="DIR", help="The experiment's folder.")]


@app.command()
def init(
    folder: Folder,
    short: Annotated[bool, Option("--short", help="A two-minute version.")] = False,
    recordings: Annotated[
        list[Path] | None, Option(metavar="DIR", help="Your labelled recordings, as one block. May be repeated.")
    ] = None,
    noise: Annotated[Path | None, Option(metavar="FILE", help="Your own noise.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write an experiment with the design of Tochetto et al., by default on synthetic sounds."""
    from tonotope.listening.starter import start_experiment

    experiment = start_experiment(folder, short, recordings or (), noise, overwrite)
    say(
        f"wrote {folder / 'experiment.toml'}"
        + " with synthetic speech, which is not for real studies" * (not recordings)
    )
    print(_length(experiment))


@app.command()
def prepare(
    folder: Folder,
    participant: Annotated[
        list[str] | None, Option(metavar="CODE", help="May be repeated, in the order that counterbalances blocks.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write each participant's sounds as WAVs, with a manifest of their trials. `serve` does this by itself."""
    from tonotope.listening import stimuli
    from tonotope.listening.database import PEOPLE_FILE, Database
    from tonotope.listening.experiment import Experiment
    from tonotope.listening.schedule import schedule

    experiment, database = Experiment(folder), Database(folder / PEOPLE_FILE)
    if participant or database.path.exists():
        database.bind(experiment)
    say(_length(experiment))
    if not participant:
        print(stimuli.prepare(experiment, "example", schedule(experiment, "example", 0), overwrite) / "manifest.csv")
    for enrolled in (database.enrol(experiment, code) for code in participant or []):
        print(stimuli.prepare(experiment, enrolled.code, database.trials(enrolled), overwrite) / "manifest.csv")


@app.command()
def serve(
    folder: Folder,
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8765,
    overwrite: Overwrite = False,
) -> None:
    """Run the test in a browser on this computer, until Ctrl-C."""
    from tonotope.listening import server
    from tonotope.listening.experiment import Experiment

    experiment = Experiment(folder)
    server.serve(experiment, port, lambda address: say(f"{_length(experiment)} Open {address}"), overwrite)


@app.command()
def results(
    folder: Folder,
    machine: Annotated[bool, Option("--machine", help="The machine listener's, instead of people's.")] = False,
    as_json: AsJson = False,
    overwrite: Overwrite = False,
) -> None:
    """Write trials.csv and report.html."""
    from tonotope.listening.database import MACHINE_FILE, PEOPLE_FILE, Database

    with _writing_results(folder, machine, overwrite):
        _report(
            Database(folder / (MACHINE_FILE if machine else PEOPLE_FILE)), _results_folder(folder, machine), as_json
        )


@app.command()
def simulate(
    folder: Folder,
    listeners: Annotated[int, Option(min=1, max=200)] = 5,
    as_json: AsJson = False,
    overwrite: Overwrite = False,
) -> None:
    """Let a template-matching machine take the test, to pilot a design."""
    from tonotope.listening import machine
    from tonotope.listening.experiment import Experiment

    with _writing_results(folder, True, overwrite):
        _report(machine.simulate(Experiment(folder), listeners, overwrite), _results_folder(folder, True), as_json)


def _results_folder(folder: Path, is_machine: bool) -> Path:
    return folder / ("machine-results" if is_machine else "results")


def _writing_results(folder: Path, is_machine: bool, overwrite: bool) -> AbstractContextManager[Outputs]:
    results = _results_folder(folder, is_machine)
    return Outputs("listen results", overwrite).writing([results / "trials.csv", results / "report.html"])


def _report(database: "Database", folder: Path, as_json: bool) -> None:
    from tonotope.listening.report import write_results

    (print_json if as_json else print_table)(write_results(database.study(), folder))
    say(f"wrote {folder / 'report.html'}")


def _length(experiment: "Experiment") -> str:
    from tonotope.listening.schedule import describe_length

    return "A listener has {trials} trials, about {minutes:.0f} minutes, in {sittings} sitting(s).".format(
        **describe_length(experiment)
    )
