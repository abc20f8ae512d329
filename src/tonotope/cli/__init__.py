"""Argument parsing and printing. Commands import the heavy modules only when they run."""

import logging
import sys
from typing import Annotated

import typer

from tonotope.cli import benchmark, channel_vocoder, convert, inspect, listen, run, scenes, score, stream, studio, train
from tonotope.cli.level_differences import level_differences
from tonotope.cli.options import command
from tonotope.cli.printing import drop_output, say
from tonotope.errors import TonotopeError, is_closed_pipe

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for _function in (
    run.run, convert.stimulate, convert.encode, convert.decode, convert.vocode, convert.export, convert.import_,
    channel_vocoder.channel_vocoder, studio.studio,
    stream.stream, score.score, inspect.plot, level_differences, inspect.info, inspect.codecs, inspect.map_,
    scenes.scenes, train.train, train.search, benchmark.benchmark,
):  # fmt: skip
    command(app, _function)
app.add_typer(listen.app, name="listen")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("tonotope"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Make, denoise, compress, vocode and score cochlear-implant stimulation patterns.

    Research software, not a medical device.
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
        app(prog_name="tonotope")
    except TonotopeError as error:
        say(f"error: {error}")
        sys.exit(1)
    except OSError as error:
        if is_closed_pipe(error):
            drop_output()
            sys.exit(1)
        say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        sys.exit(1)
