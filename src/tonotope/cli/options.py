"""Options that several commands share, as dataclasses whose fields become flags."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from tonotope.errors import TonotopeError

if TYPE_CHECKING:
    from tonotope.codecs.link import Link
    from tonotope.maps import Map
    from tonotope.pipeline.chain import Chain
    from tonotope.vocoders.settings import Vocoder

Inputs = Annotated[list[Path], Argument(metavar="IN...", help="Files, or folders to search to any depth.")]
Output = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write to.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Also replace files that this command did not write.")]
AsJson = Annotated[bool, Option("--json", help="Print the results as JSON.")]
Seed = Annotated[int, Option(min=0, max=2**31 - 1, help="The same seed gives the same result.")]
MapSource = Annotated[str | None, Option("--map", metavar="PRESET|FILE", help="research, clinical, cis or a file.")]
CodecSource = Annotated[str, Option(metavar="NAME|FILE", help="See `tonotope codecs`, or give a model file.")]
StreamCodec = Annotated[str | None, Option(metavar="FILE", help="The model of streams that are not a shipped one's.")]
Workers = Annotated[int | None, Option(min=1, help="Local processes. By default, one a core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]


@dataclass(frozen=True)
class AudioOptions:
    strategy: Annotated[str | None, Option(metavar="ace|cis|cise|cisf", help="By default, the map's.")] = None
    map: MapSource = None
    level: Annotated[str | None, Option(metavar="peak|none|DB_SPL", help="By default, the map's.")] = None
    input_gain_db: Annotated[float | None, Option(help="A fixed gain after the level is set.")] = None
    denoise: Annotated[bool, Option("--denoise", help="Reduce noise with the shipped denoiser.")] = False
    denoiser: Annotated[Path | None, Option(metavar="FILE", help="Your own denoiser or CISF network.")] = None
    channel: Annotated[int | None, Option(min=0, help="One channel, from 0. By default, their mean.")] = None

    def load_map(self) -> "Map":
        from tonotope.maps import load_map

        changes = {"level": self.level and self.level.lower(), "input_gain_db": self.input_gain_db}
        return load_map(self.map, self.strategy).replace(**{k: v for k, v in changes.items() if v is not None})

    def chain(self, **later_stages: Any) -> "Chain":
        from tonotope.pipeline.chain import Chain

        return Chain(map=self.load_map(), denoise=str(self.denoiser) if self.denoiser else self.denoise, **later_stages)

    def refuse(self, why: str, *allowed: str) -> None:
        for field in fields(self):
            if getattr(self, field.name) is not field.default and field.name not in allowed:
                raise TonotopeError(f"--{field.name.replace('_', '-')} is for audio to be stimulated, and {why}")


@dataclass(frozen=True)
class LinkOptions:
    loss_rate: Annotated[float, Option(help="The share of packets that a simulated link loses, 0 to 1.")] = 0.0
    packet_frames: Annotated[int, Option(help="Frames in a packet.")] = 4
    burstiness: Annotated[float, Option(help="The correlation of one packet's loss with the next's.")] = 0.0

    def link(self, seed: int) -> "Link":
        from tonotope.codecs.link import Link

        return Link(loss_rate=self.loss_rate, packet_frames=self.packet_frames, burstiness=self.burstiness, seed=seed)


@dataclass(frozen=True)
class VocoderOptions:
    vocoder: Annotated[str, Option(metavar="sine|noise|pulse|asci")] = "sine"
    spread_db_per_octave: Annotated[float | None, Option(help="Current spread; smaller is more.")] = None
    shift_mm: Annotated[float, Option(help="A shift of place, towards the base if positive.")] = 0.0
    dead_electrodes: Annotated[str, Option(metavar="N,N...", help="Electrodes that are not heard.")] = ""

    def settings(self, seed: int) -> "Vocoder":
        from tonotope.vocoders.settings import Vocoder

        return Vocoder(
            name=self.vocoder.lower(),
            spread_db_per_octave=self.spread_db_per_octave,
            shift_mm=self.shift_mm,
            dead_electrodes=split_list(self.dead_electrodes),
            seed=seed,
        )


def split_list(text: str) -> list[str]:
    return text.replace(",", " ").split()


def command(app: typer.Typer, function: Callable[..., None]) -> None:
    """Register `function`, with each of its dataclass parameters spread out as flags."""
    parameters = inspect.signature(function).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in parameters.items() if is_dataclass(p.annotation)}

    @functools.wraps(function)
    def gather(**flags: Any) -> None:
        gathered = {name: group(*(flags.pop(field.name) for field in fields(group))) for name, group in groups.items()}
        function(**flags, **gathered)

    flat = [parameter for name, parameter in parameters.items() if name not in groups]
    flat += [parameter for group in groups.values() for parameter in inspect.signature(group).parameters.values()]
    gather.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])  # type: ignore[attr-defined]
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    app.command(function.__name__.rstrip("_"))(gather)
