"""The main job."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tonotope.cli.batch import refuse_overwriting
from tonotope.cli.options import AsJson, AudioOptions, CodecSource, Output
from tonotope.cli.printing import describe_pattern, print_json, print_table, say
from tonotope.codecs.link import Link
from tonotope.errors import naming
from tonotope.vocoders.settings import Vocoder

SAMPLE = Path(__file__).parents[1] / "sounds" / "sample.flac"
_FILES = ("uncoded.npz", "coded.tnt", "decoded.npz", "uncoded.wav", "decoded.wav", "summary.json", "report.html")


def run(
    output: Output,
    audio: AudioOptions,
    link: Link,
    sound: Vocoder,
    recording: Annotated[Path | None, Argument(metavar="[AUDIO]", help="By default, a synthetic sample.")] = None,
    clean: Annotated[Path | None, Option(metavar="REF", help="The same speech without noise.")] = None,
    codec: CodecSource = "default",
    as_json: AsJson = False,
) -> None:
    """Stimulate, encode, decode, vocode and score a recording, and write report.html."""
    from tonotope.audio import read_audio, write_audio
    from tonotope.plumbing.files import write_bytes, write_text
    from tonotope.reports.run import score_name, summarise, write_report

    recording = recording or SAMPLE
    paths = [output / name for name in _FILES]
    refuse_overwriting([recording, clean], paths)
    chain = audio.chain(codec=codec, link=link, vocoder=sound)
    chain.check()
    transmission = chain.transmit(read_audio(recording, audio.channel))
    with naming(clean or recording):
        reference = read_audio(clean, audio.channel, mono_is_any_channel=True) if clean else None
        summary = summarise("the synthetic sample" if recording == SAMPLE else recording.name, transmission, reference)
    uncoded, decoded = chain.listen(transmission, coded=False), chain.listen(transmission)
    describe_pattern(summary["input"], transmission.sent)

    with naming(output):
        transmission.sent.save(paths[0])
        write_bytes(paths[1], transmission.stream or b"")
        transmission.received.save(paths[2])
        write_audio(paths[3], uncoded)
        write_audio(paths[4], decoded)
        write_text(paths[5], json.dumps(summary, indent=1))
        write_report(paths[6], summary, chain, transmission, uncoded, decoded)
    if as_json:
        print_json(summary)
    else:
        print(f"{summary['codec']}: {summary['bitrate_kbps']:.2f} kbit/s, no added delay")
        print_table(
            [
                {"": label, score_name(summary): scores["vstoi"], "extended": scores["extended_vstoi"]}
                for label, scores in (summary["scores"] or {}).items()
            ]
        )
        print(summary["score_note"])
    say(f"wrote {paths[6]}")
