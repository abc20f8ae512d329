"""The files that the page offers."""

import io
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from scipy.io import wavfile

from tonotope.audio import SAMPLE_RATE_HZ, wav_bytes
from tonotope.studio.controls import Controls
from tonotope.studio.simulation import Simulation, as_audio


class Download(NamedTuple):
    ending: str  # of the file's name, whose start the page knows
    content: bytes


def command(controls: Controls) -> str:
    """What makes the sound again, from the files of the chain's download."""
    return f"tonotope vocode input.wav --chain chain.json{' --ears both' * controls.scene.two_ears} -o heard"


def _sound(simulation: Simulation) -> Download:
    return Download("simulation.wav", wav_bytes(as_audio(simulation.output)))


def _pattern(simulation: Simulation) -> Download:
    files = [_saved(received.save) for _, received in simulation.patterns()]
    if len(files) == 1:
        return Download("pattern.npz", files[0])
    return Download("patterns.zip", _zipped({"pattern.left.npz": files[0], "pattern.right.npz": files[1]}))


def _chain(simulation: Simulation) -> Download:
    """With the input, since the chain knows nothing of the background noise. Floats keep it exact."""
    sound = io.BytesIO()
    wavfile.write(sound, SAMPLE_RATE_HZ, simulation.input.T)
    files = {
        "chain.json": _saved(simulation.chain.save),
        "input.wav": sound.getvalue(),
        "command.txt": f"{command(simulation.controls)}\n".encode(),
    }
    return Download("chain.zip", _zipped(files))


DOWNLOADS = {"sound": _sound, "pattern": _pattern, "chain": _chain}


def _saved(save: Callable[[Path], None]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        save(Path(folder, "file"))
        return Path(folder, "file").read_bytes()


def _zipped(files: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()
