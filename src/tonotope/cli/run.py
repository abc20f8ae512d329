"""The main job."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tonotope.cli.judging import LagOptions
from tonotope.cli.options import AsJson, AudioOptions, CodecSource, Output, Overwrite
from tonotope.cli.printing import describe_pattern, print_json, print_table, printable, say
from tonotope.codecs.link import Link
from tonotope.errors import ScoreError, naming
from tonotope.vocoders.settings import Vocoder

SAMPLE = Path(__file__).parents[1] / "sounds" / "sample.flac"
_FILES = ("uncoded.npz", "coded.tnt", "decoded.npz", "uncoded.wav", "decoded.wav", "summary.json", "report.html")


def run(
    output: Output,
    audio: AudioOptions,
    link: Link,
    sound: Vocoder,
    lag: LagOptions,
    recording: Annotated[Path | None, Argument(metavar="[AUDIO]", help="By default, a synthetic sample.")] = None,
    clean: Annotated[Path | None, Option(metavar="REF", help="The same speech without noise.")] = None,
    codec: CodecSource = "default",
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Stimulate, encode, decode, vocode and score a recording, and write report.html."""
    from tonotope.audio import read_audio, write_audio
    from tonotope.plumbing.files import write_bytes, write_text
    from tonotope.plumbing.outputs import Outputs
    from tonotope.reports import run as report

    recording, lag_ms = recording or SAMPLE, lag.setting()
    if lag_ms is not None and clean is None:
        raise ScoreError("--lag-ms is the recording's lag behind --clean, which is not given")
    paths = [output / name for name in _FILES]
    with Outputs("run", overwrite, inputs=[recording, clean]).writing(paths):
        chain = audio.chain(codec=codec, link=link, vocoder=sound)
        chain.check()
        samples = read_audio(recording, audio.channel)
        with naming(clean or recording):
            judge = report.Judge(
                chain, samples, read_audio(clean, audio.channel, mono_is_any_channel=True) if clean else None, lag_ms
            )
        players = {"Input": report.excerpt(samples)}
        transmission = report.without_audio(chain, chain.transmit(samples))
        del samples
        name = "the synthetic sample" if recording == SAMPLE else recording.name
        summary = report.describe(name, audio.map, chain, transmission) | judge.figures(transmission)
        describe_pattern(name, transmission.sent)

        with naming(output):
            transmission.sent.save(paths[0])
            write_bytes(paths[1], transmission.stream or b"")
            transmission.received.save(paths[2])
            for label, path, coded in (("Uncoded, vocoded", paths[3], False), ("Coded, vocoded", paths[4], True)):
                heard = chain.listen(transmission, coded)
                write_audio(path, heard)
                players[label] = report.excerpt(heard)
                del heard
            write_text(paths[5], json.dumps(summary, indent=1))
            report.write_report(paths[6], summary, chain, transmission, players)
    if as_json:
        print_json(summary)
    else:
        denoiser = f" with {summary['denoiser']}" if summary["denoiser"] else ""
        print(printable(f"{summary['strategy'].upper()}{denoiser} on the map {summary['map']}"))
        print(
            "{codec}: {bitrate_kbps:.2f} kbit/s and no added delay; in packets of {packet_frames} frames, "
            "{on_air_kbps:.1f} kbit/s and {packet_delay_ms:.1f} ms".format(**summary)
        )
        print_table(
            [
                {"": label, report.score_name(summary): scores["vstoi"], "extended": scores["extended_vstoi"]}
                for label, scores in (summary["scores"] or {}).items()
            ]
        )
        print(summary["score_note"])
    say(f"wrote {paths[6]}")
