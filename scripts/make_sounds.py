"""Synthesise the sounds that ship with the package.

    python scripts/make_sounds.py [en_US-ljspeech-medium.onnx]

Needs espeak-ng. The sample also needs the piper-tts package, and that voice with its .json from rhasspy/piper-voices.
Existing files are kept, since experiments' fingerprints and tests hold them.
"""

import itertools
import string
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

import tonotope as tt
from tonotope.listening.paper import CONSONANTS, VOWELS
from tonotope.listening.synthetic import MATRIX

SOUNDS = Path(tt.__file__).parent / "sounds"
SAMPLE_TEXT = "She says the small boats should reach the island just before sunset."
CHATTER = [
    "Mañana iremos al mercado para comprar fruta, pan y un poco de queso fresco",
    "El tren de las ocho llegó tarde porque había nieve en la montaña",
    "Mi abuela siempre guarda las llaves debajo de una maceta azul",
    "Los niños juegan en la plaza mientras sus padres toman café",
    "No recuerdo dónde dejé el libro que me prestaste el jueves pasado",
    "Cuando termine la lluvia saldremos a caminar junto al río",
]


def speak(command: list[str], text: str) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*command, f"{folder}/speech.wav"], input=text.encode(), check=True)
        samples = tt.read_audio(f"{folder}/speech.wav").samples
    sounding = np.flatnonzero(np.abs(samples) > 0.002)
    return samples[sounding[0] : sounding[-1]]


def espeak(text: str, variant: str, words_a_minute: int, pitch: int, voice: str = "es") -> np.ndarray:
    return speak(["espeak-ng", "-v", f"{voice}+{variant}", "-s", str(words_a_minute), "-p", str(pitch), "-w"], text)


def save(path: Path, samples: np.ndarray, bits: int = 16) -> None:
    """FLAC spends nothing on low bits that are zero."""
    path.parent.mkdir(parents=True, exist_ok=True)
    steps = np.rint(0.7 * samples / np.abs(samples).max() * 2 ** (bits - 1)).astype(np.int16) << (16 - bits)
    if not path.exists():
        soundfile.write(path, steps, 16000, subtype="PCM_16")


def make_words() -> None:
    for language, voice in (("en", "en-us"), ("es", "es")):
        for folder, words in (("digits", string.digits), ("words", itertools.chain(*MATRIX[language]))):
            for word in words:
                samples = espeak(word, "f2", 150 if folder == "digits" else 175, 50, voice)
                save(SOUNDS / "listening" / folder / language / f"{word.lower()}.flac", samples, bits=11)


def main(piper_voice: str | None = None) -> None:
    make_words()
    if piper_voice:
        save(SOUNDS / "sample.flac", np.pad(speak(["piper", "-m", piper_voice, "-f"], SAMPLE_TEXT), 2400))
    for kind, labels in (("vowels", VOWELS), ("consonants", CONSONANTS)):
        for part, words_a_minute, pitch in (("test", 110, 50), ("training", 100, 42)):
            for label in labels:
                # The accent makes every consonant a word with the same stress, not an abbreviation.
                text = label if kind == "vowels" else "á" + label[1:]
                save(SOUNDS / "listening" / kind / part / f"{label}.flac", espeak(text, "f2", words_a_minute, pitch))
    rng, babble = np.random.default_rng(0), np.zeros(15 * 16000)
    for variant in ("m1", "m2", "m3", "m4", "f1", "f2", "f3", "f4"):
        talker = espeak(" ".join(rng.permutation(CHATTER)), variant, rng.integers(140, 180), rng.integers(35, 65))
        babble += np.resize(np.roll(talker, rng.integers(len(talker))), len(babble)) / talker.std()
    save(SOUNDS / "listening" / "babble.flac", babble)


if __name__ == "__main__":
    main(*sys.argv[1:])
