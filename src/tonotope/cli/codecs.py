"""The command that lists the codecs, and gives an engineer the default codec's costs and test vectors."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from tonotope.cli.options import AsJson, Overwrite
from tonotope.cli.printing import print_json, print_table, say

if TYPE_CHECKING:
    from tonotope.codecs.interface import BaseCodec
    from tonotope.maps import Map

_LIST_HEADINGS = {
    "bitrate_kbps": "kbit/s", "delta_vstoi": "delta VSTOI", "surprisal_delta": "delta surprisal",
    "overlap": "overlap", "pitch_cue": "pitch cue", "level_error_db": "level error (dB)", "transparent": "transparent",
    "survives_loss": "survives loss", "weights": "weights",
    "encoder_multiply_adds": "encoder MACs a frame", "decoder_multiply_adds": "decoder MACs a frame",
}  # fmt: skip
# With the divisor that gives the heading's unit
_COST_HEADINGS = {
    "codec": ("default codec", 1),
    "frames_coded_together": ("frames coded together", 1),
    "added_delay_ms": ("added delay (ms)", 1),
    "payload_kbps": ("payload (kbit/s)", 1),
    "on_air_kbps": ("on the air (kbit/s)", 1),
    "packet_bytes": ("largest packet (bytes)", 1),
    "encoder_multiply_adds_per_s": ("encoder (million multiply-adds/s)", 1e6),
    "encoder_trellis_operations_per_s": ("encoder's trellis (million adds and compares/s)", 1e6),
    "decoder_multiply_adds_per_s": ("decoder (million multiply-adds/s)", 1e6),
    "decoder_table_bytes": ("decoder tables (bytes)", 1),
    "decoder_state_bytes": ("decoder state (bytes)", 1),
    "encoder_bytes": ("encoder tables and state (bytes)", 1),
    "recovery_ms": ("in step again after a loss (ms)", 1),
}


def codecs(
    map: Annotated[
        str | None,
        Option(metavar="PRESET|FILE", help="Show what this map's default codec costs, for each size of packet."),
    ] = None,
    test_vectors: Annotated[
        Path | None, Option(metavar="DIR", help="Write the tables of fixed-K and test vectors for a decoder of it.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """List the shipped codecs, with their figures on the test scenes and the research map."""
    if test_vectors:
        _write_vectors(test_vectors, map, overwrite, as_json)
    elif map:
        _print_costs(map, as_json)
    else:
        _print_list(as_json)


def _print_list(as_json: bool) -> None:
    from tonotope.codecs.registry import describe_codecs

    rows = describe_codecs()
    if as_json:
        return print_json(rows)
    return print_table(
        [
            {"codec": row["name"] + " (default)" * row["is_default"] + " (superseded)" * row["is_superseded"]}
            | {heading: row.get(key) for key, heading in _LIST_HEADINGS.items()}
            for row in rows
        ]
    )


def _print_costs(map_source: str, as_json: bool) -> None:
    from tonotope.codecs.fixed.link_costs import link_costs
    from tonotope.maps import load_map

    rows = link_costs(_default_for(load_map(map_source)))
    if as_json:
        return print_json(rows)
    return print_table(
        [
            {"frames in a packet": heading} | {str(row["packet_frames"]): _cell(row[key], unit) for row in rows}
            for key, (heading, unit) in _COST_HEADINGS.items()
        ]
    )


def _cell(value: str | float, unit: float) -> str:
    return str(value) if isinstance(value, str) or (isinstance(value, int) and unit == 1) else f"{value / unit:.1f}"


def _default_for(map: "Map") -> "BaseCodec":
    """The map's default codec, if the map is within the range of fixed-K."""
    from tonotope.codecs.registry import load_codec
    from tonotope.codecs.slots import outside_range
    from tonotope.errors import MapError

    if reason := outside_range(map):
        raise MapError(f"fixed-K {reason}; this map's default is dpcm-3, whose rate and work depend on the sound")
    return load_codec().for_map(map)


def _write_vectors(folder: Path, map_source: str | None, overwrite: bool, as_json: bool) -> None:
    from tonotope.audio import read_audio
    from tonotope.cli.run import SAMPLE
    from tonotope.maps import load_map
    from tonotope.pipeline.codec_vectors import vector_files
    from tonotope.plumbing.files import write_bytes
    from tonotope.plumbing.outputs import Outputs

    files = vector_files(read_audio(SAMPLE), _default_for(load_map(map_source)) if map_source else None)
    with Outputs("codecs", overwrite).writing([folder / name for name in files]):
        for name, text in files.items():
            write_bytes(folder / name, text.encode())
    say(f"wrote {len(files)} files in {folder}")
    if as_json:
        print_json([str(folder / name) for name in files])
