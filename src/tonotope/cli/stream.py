"""Live pipes."""

import sys
from typing import Annotated

from typer import Option

from tonotope.cli.options import AudioOptions
from tonotope.cli.printing import drop_output, say
from tonotope.codecs.link import Link
from tonotope.errors import is_closed_pipe
from tonotope.vocoders.settings import Vocoder


def stream(
    audio: AudioOptions,
    link: Link,
    sound: Vocoder,
    codec: Annotated[str | None, Option(metavar="NAME|FILE", help="By default, none.")] = None,
    pcm: Annotated[str, Option(metavar="s16le|f32le", help="The sample format, in and out.")] = "s16le",
    channels: Annotated[int, Option(min=1, max=64, help="Interleaved input channels.")] = 1,
) -> None:
    """Raw 16 kHz PCM on standard input to vocoded mono PCM on standard output, live.

    The level is fixed: set it with --input-gain-db.
    """
    from tonotope.pipeline.live import LiveChain
    from tonotope.pipeline.pcm import PcmFormat, pump

    format = PcmFormat(encoding=pcm.lower(), channels=channels, channel=audio.channel)
    chain = audio.chain(codec=codec, link=link, vocoder=sound)
    chain = chain if audio.level else chain.replace(map=chain.map.replace(level="none"))
    # A first run loads the kernels, so that the first real block is not late.
    LiveChain(chain).push([0.0] * 1024)
    live = LiveChain(chain)
    say(f"16000 Hz {pcm}, {chain.map.frame_rate_hz:.1f} frames a second, delay at most {live.delay_ms:.1f} ms")
    try:
        pump(live, format, sys.stdin.buffer, sys.stdout.buffer)
    except OSError as error:
        if not is_closed_pipe(error):
            raise
        drop_output()
