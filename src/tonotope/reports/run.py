"""The results of `tonotope run`: a summary, and its page."""

from typing import Any

from tonotope.audio import SAMPLE_RATE_HZ, Audio
from tonotope.codecs.container import parse_stream
from tonotope.errors import ScoreError
from tonotope.metrics.fidelity import fidelity
from tonotope.metrics.vstoi import VstoiScorer
from tonotope.pipeline.chain import Chain, Transmission
from tonotope.plumbing.files import PathLike
from tonotope.reports.electrodogram import electrodogram
from tonotope.reports.page import write_page

# Keeps the page small enough for a browser, however long the recording.
_EXCERPT_S = 30
_NOTES = {
    "clean": "VSTOI predicts intelligibility from the sine-vocoded pattern and the clean speech. "
    "It does not measure it.",
    "input": "Without --clean, the score is similarity to the input, noise included, through the sine vocoder. "
    "It says nothing of intelligibility unless the input is clean speech.",
    "denoised": "No score: without --clean it would count the removed noise as damage.",
}


def summarise(name: str, transmission: Transmission, clean: Audio | None) -> dict[str, Any]:
    header = parse_stream(transmission.stream or b"").header
    reference = "clean" if clean else "denoised" if header.origin.denoised else "input"
    scores, note = None, _NOTES[reference]
    if reference != "denoised":
        try:
            scorer = VstoiScorer(clean or transmission.audio)
        except ScoreError as error:
            if clean:
                raise
            note = f"No score: {error}."
        else:
            scores = {
                label: dict(zip(("vstoi", "extended_vstoi"), scorer.both(pattern), strict=True))
                for label, pattern in (("uncoded", transmission.sent), ("coded", transmission.received))
            }
    return {
        "input": name,
        "codec": header.codec,
        "duration_s": header.origin.duration_s,
        "frame_rate_hz": header.origin.map.frame_rate_hz,
        "bits_per_frame": header.bit_count / header.origin.frame_count,
        "bitrate_kbps": header.bitrate_kbps,
        "score_reference": reference if scores else None,
        "score_vocoder": "sine",
        "score_note": note,
        "scores": scores,
        "fidelity": fidelity(transmission.sent, transmission.received).measures(),
    }


def score_name(summary: dict[str, Any]) -> str:
    return "VSTOI" if summary["score_reference"] == "clean" else "similarity to the input"


def write_report(
    path: PathLike, summary: dict[str, Any], chain: Chain, transmission: Transmission, uncoded: Audio, coded: Audio
) -> None:
    def excerpt(audio: Audio) -> Audio:
        samples = audio.samples[: _EXCERPT_S * SAMPLE_RATE_HZ]
        return Audio(samples / max(1, abs(samples).max()))

    patterns = {"uncoded": transmission.sent, f"after {summary['codec']}": transmission.received}
    write_page(
        path,
        "run.html",
        summary=summary,
        score_name=score_name(summary),
        link=chain.link,
        vocoder=chain.vocoder,
        excerpt_s=_EXCERPT_S if summary["duration_s"] > _EXCERPT_S else None,
        players={
            "Input": excerpt(transmission.audio),
            "Uncoded, vocoded": excerpt(uncoded),
            "Coded, vocoded": excerpt(coded),
        },
        figures={label: electrodogram(pattern, label, end_s=_EXCERPT_S) for label, pattern in patterns.items()},
    )
