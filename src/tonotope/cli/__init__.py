"""Argument parsing and printing. Commands import the heavy modules only when they run."""

import logging
import sys
from collections.abc import Collection
from typing import Annotated

import typer

from tonotope.cli import (
    benchmark,
    channel_vocoder,
    codecs,
    convert,
    corpus,
    inspect,
    listen,
    predict,
    reproduce,
    run,
    scenes,
    score,
    stream,
    studio,
    train,
)
from tonotope.cli.flags import command_name, with_flags
from tonotope.cli.help_screens import with_help_screens
from tonotope.cli.level_differences import level_differences
from tonotope.cli.polar_patterns import polar_patterns
from tonotope.cli.printing import drop_output, say
from tonotope.errors import TonotopeError, is_closed_pipe

COMMANDS = (
    run.run, convert.stimulate, convert.encode, convert.decode, convert.vocode, convert.export, convert.import_,
    channel_vocoder.channel_vocoder, studio.studio,
    stream.stream, score.score, predict.predict, inspect.plot, predict.neurogram, level_differences, polar_patterns,
    inspect.info, codecs.codecs, inspect.map_, scenes.scenes, train.train, train.search, benchmark.benchmark,
)  # fmt: skip


def make_app(wanted: Collection[str] | None = None) -> typer.Typer:
    """Only the `wanted` commands get their flags, since deriving a chain's flags imports all its stages."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_options)
    for function in COMMANDS:
        name = command_name(function)
        app.command(name, help=function.__doc__)(with_flags(function) if wanted is None or name in wanted else _listed)
    app.add_typer(reproduce.app, name="reproduce")
    app.add_typer(listen.app, name="listen")
    app.add_typer(corpus.app, name="corpus")
    return with_help_screens(app)


def _listed() -> None:
    """Stands for a command that is only listed."""


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("tonotope"))
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Make, denoise, compress, vocode and score cochlear-implant stimulation patterns.

    A pattern says how strongly each electrode is stimulated at each moment. A map holds the settings that turn sound
    into a pattern. Tonotope is research software, not a medical device.
    """


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


_logger = logging.getLogger("tonotope")
_logger.setLevel(logging.INFO)
_logger.addHandler(_Messages())
_logger.propagate = False


def main() -> None:
    try:
        make_app(sys.argv[1:3])(prog_name="tonotope")
    except TonotopeError as error:
        say(f"error: {error}")
        sys.exit(1)
    except OSError as error:
        if is_closed_pipe(error):
            drop_output()
            sys.exit(1)
        say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        sys.exit(1)
