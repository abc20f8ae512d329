"""Commands that show what a file, a codec or a preset holds."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tonotope.cli.chain_options import PatternOptions
from tonotope.cli.options import AsJson, Inputs, Output, Overwrite
from tonotope.cli.printing import exit_unless, print_json
from tonotope.jobs.batch import Batch, attempt_each, find_inputs


class PictureFormat(StrEnum):
    PNG = "png"
    SVG = "svg"
    PDF = "pdf"


def plot(
    inputs: Inputs,
    options: PatternOptions,
    output: Output = Path(),
    microamperes: Annotated[bool, Option("--microamperes", help="Show currents instead of magnitudes.")] = False,
    start_s: Annotated[float, Option(min=0, help="Where the picture starts, in seconds.")] = 0,
    end_s: Annotated[float | None, Option(help="Where it ends, in seconds. By default, at the end.")] = None,
    format: Annotated[PictureFormat, Option(case_sensitive=False, help="The kind of file.")] = PictureFormat.PNG,
    overwrite: Overwrite = False,
) -> None:
    """Draw electrodograms, which show each electrode's stimulation over time.

    The inputs may be audio, patterns, streams, pulse CSVs or MATLAB files.
    """
    from tonotope.jobs import convert

    exit_unless(convert.plot(Batch(inputs, output, overwrite), options, format, microamperes, start_s, end_s))


def info(inputs: Inputs, as_json: AsJson = False) -> None:
    """Describe a recording, pattern, stream, model or map.

    For a model that comes with Tonotope, give its name instead of a file.
    """
    from tonotope.cli.fact_lists import print_facts
    from tonotope.exchange.describe import DESCRIBED_SUFFIXES, describe_file

    facts: list[dict[str, Any]] = []
    items = find_inputs(inputs, DESCRIBED_SUFFIXES)
    all_done = attempt_each(items, lambda item: facts.append(describe_file(item.path)))
    (print_json if as_json else print_facts)(facts)
    exit_unless(all_done)


def map_(
    source: Annotated[
        str, Argument(metavar="[PRESET|FILE]", help="A preset, such as clinical, or a file.")
    ] = "research",
) -> None:
    """Print a map as TOML, to save and edit.

    A preset comes with comments that explain its keys. A CCi-MOBILE map is converted, without the listener's name.
    """
    from tonotope.maps.loading import PRESET_FOLDER, load_ear_maps, preset_names
    from tonotope.maps.writing import maps_as_toml

    if source.lower() in preset_names():
        print((PRESET_FOLDER / f"{source.lower()}.toml").read_text(encoding="utf-8"), end="")
    else:
        print(maps_as_toml(load_ear_maps(source)), end="")
