import numpy as np
import pytest
from helpers import tone
from two_microphones import as_audio, from_direction, noise

import tonotope as tt

CLINICAL = tt.load_map("clinical")
each_beamformer = pytest.mark.parametrize("kind", ["none", "fixed", "adaptive"])


def stimulate(microphones, kind, denoise=True):
    return tt.ACE(CLINICAL, denoise=denoise, microphones=2, beamformer=kind).process(as_audio(microphones))


def kept_share(microphones, kind, cells=...):
    before, after = stimulate(microphones, "none", denoise=False), stimulate(microphones, kind)
    return np.maximum(after.magnitudes, 0)[cells].sum() / np.maximum(before.magnitudes, 0)[cells].sum()


def all_around(sample_count):
    return sum(from_direction(noise(sample_count, seed), 60 * seed + 30) for seed in range(6))


@pytest.fixture(scope="module")
def scene(speech):
    noises = all_around(len(speech.samples))
    return from_direction(speech.samples, 0) + noises * 1.5 * speech.samples.std() / noises.std()


def test_the_second_microphone_helps_the_denoiser_and_a_beamformer_helps_further(speech, scene):
    one = tt.ACE(CLINICAL, denoise=True).process(tt.Audio(scene[0]))
    patterns = one, stimulate(scene, "none"), stimulate(scene, "adaptive")
    assert (np.diff([tt.vstoi(speech, pattern) for pattern in patterns]) > 0.005).all()


@each_beamformer
@pytest.mark.parametrize("dead", [0, 1])
def test_with_a_dead_microphone_it_is_as_good_as_with_one(speech, scene, kind, dead):
    one = tt.ACE(CLINICAL, denoise=True).process(tt.Audio(scene[1 - dead]))
    two = stimulate(scene * (np.arange(2) != dead)[:, None], kind)
    assert tt.vstoi(speech, two) == pytest.approx(tt.vstoi(speech, one), abs=0.005)


@each_beamformer
@pytest.mark.parametrize("azimuth_deg", [0, 90, 180])
def test_speech_and_tones_in_quiet_are_kept_from_any_direction(speech, kind, azimuth_deg):
    for sound in (speech, tone(1000, seconds=4)):
        assert 0.7 < kept_share(from_direction(sound.samples, azimuth_deg), kind) < 1.01


@each_beamformer
@pytest.mark.parametrize("frequency_hz", [500, 1000, 3000])
def test_an_alarm_from_behind_comes_through_noise(kind, frequency_hz):
    noises = all_around(96_000)
    alarm = np.pad(tone(frequency_hz, np.sqrt(2) * noises.std(), seconds=3).samples, (48_000, 0))
    cells = np.s_[52_000 // CLINICAL.hop_samples :, np.searchsorted(CLINICAL.edges_hz, frequency_hz) - 1]
    assert kept_share(noises + from_direction(alarm, 180), kind, cells) > 0.5
