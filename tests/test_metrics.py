import numpy as np
import plain_numpy
import pystoi
import pytest

import tonotope as tt
from tonotope.metrics.statistics import bootstrap_mean, student_mean
from tonotope.pattern import Origin
from tonotope.strategies.loudness import loudness_growth


@pytest.mark.parametrize("extended", [False, True])
@pytest.mark.parametrize("length", [16000, 20480, 33333])
def test_stoi_equals_pystoi(speech, noisy, extended, length):
    clean, processed = speech.samples[:length], noisy.samples[:length]
    expected = pystoi.stoi(clean.astype(float), processed.astype(float), 16000, extended)
    assert tt.stoi(tt.Audio(clean), tt.Audio(processed), extended) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("extended", [False, True])
def test_stoi_equals_pystoi_on_real_speech(real_corpus, extended):
    noise = tt.read_audio(real_corpus / "noise/test/babble.flac").samples
    for index, path in enumerate(sorted((real_corpus / "speech/dev").rglob("*.flac"))[::8]):
        clean = tt.read_audio(path).samples.astype(float)
        processed = clean + noise[: len(clean)] * 0.2 * index
        expected = pystoi.stoi(clean, processed, 16000, extended)
        assert tt.stoi(tt.Audio(clean), tt.Audio(processed), extended) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("extended", [False, True])
def test_vstoi_equals_plain_numpy(speech, noisy, extended):
    pattern = tt.ACE().process(noisy)
    expected = plain_numpy.vstoi(speech.samples.astype(float), pattern.magnitudes.astype(float), extended)
    assert tt.vstoi(clean=speech, pattern=pattern, extended=extended) == pytest.approx(expected, abs=1e-4)
    assert tt.stoi(speech, tt.vocode(pattern), extended) == pytest.approx(expected, abs=1e-4)


def test_an_empty_pattern_scores_zero(speech, pattern):
    assert tt.VstoiScorer(speech).both(pattern.with_magnitudes(-np.ones_like(pattern.magnitudes))) == (0, 0)


def test_no_score_is_made_up(speech, pattern):
    click = np.zeros(32000)
    click[9000] = 1
    references = {
        "too short": speech.samples[:5000],
        "too silent": np.zeros(32000),
        "not silent": click,
        "another length": speech.samples[:-1],
    }
    for cause, samples in references.items():
        with pytest.raises(tt.TonotopeError, match=cause):
            tt.vstoi(tt.Audio(samples), pattern)


def test_fidelity_by_hand():
    origin = Origin(map=tt.Map(electrodes=(5, 4, 3, 2, 1), maxima=2), sample_count=54, delay_samples=64)
    uncoded = tt.Pattern([[0.5, 0.5, -1, -1, -1], [-1] * 5, [-1] * 5], origin)
    coded = tt.Pattern([[0.75, -1, -1, -1, -1], [-1, -1, -1, -1, 0], [-1] * 5], origin)
    expected = {
        "overlap": 0.5, "top_overlap": 0, "magnitude_error": ((0.25**2 + 0.5**2) / 3) ** 0.5,
        "magnitude_ratio": 0.75, "false_stimulation": 0.5,
    }  # fmt: skip
    measures = tt.fidelity(uncoded, coded).measures()
    assert {name: measures[name] for name in expected} == pytest.approx(expected)
    assert measures["level_error_db"] is None  # They are shorter than its window.


def from_envelopes(*bands):
    """A pattern on the research map, with the envelopes in its lowest bands."""
    map, envelopes = tt.load_map(), np.zeros((len(bands[0]), 22))
    envelopes[:, : len(bands)] = np.transpose(bands)
    origin = Origin(map=map, sample_count=len(envelopes) * map.hop_samples, delay_samples=64)
    return tt.Pattern(loudness_growth(map).magnitudes(envelopes), origin)


def test_pitch_cue_by_hand():
    seconds = np.arange(20000) / tt.load_map().frame_rate_hz

    def flutter(rate_hz, turn_deg=0, depth=0.05):
        return 0.2 + depth * np.cos(2 * np.pi * rate_hz * seconds + np.radians(turn_deg))

    def cue(uncoded, coded):
        return tt.fidelity(from_envelopes(*uncoded), from_envelopes(*coded)).measures()["pitch_cue"]

    assert cue([flutter(150)], [flutter(150, depth=0.02)]) == pytest.approx(1, abs=0.01)
    assert cue([flutter(150)], [flutter(150, 60)]) == pytest.approx(0.5, abs=0.01)
    # Syllables' rhythm is no pitch, and a steady band carries none.
    assert cue([flutter(150)], [flutter(150) + flutter(4) - 0.2]) == pytest.approx(1, abs=0.01)
    assert cue([flutter(150)] * 2, [flutter(150), flutter(150, depth=0)]) == pytest.approx(0.5**0.5, abs=0.01)
    assert cue([flutter(150)], [0 * seconds]) == 0
    assert cue([0 * seconds], [flutter(150)]) is None


def test_level_error_by_hand():
    steady, base = np.ones(9000), tt.load_map().base_level

    def error_db(uncoded, coded):
        return tt.fidelity(from_envelopes(*uncoded), from_envelopes(*coded)).measures()["level_error_db"]

    # In units of the floor, an envelope of k times the base level has the power 4 k^2 + 1. Silent bands don't count.
    doubled_db, dropped_db = 10 * np.log10(65 / 17), 10 * np.log10(17)
    assert error_db([2 * base * steady], [4 * base * steady]) == pytest.approx(doubled_db, abs=1e-3)
    assert error_db([2 * base * steady] * 2, [4 * base * steady, 0 * steady]) == pytest.approx(
        np.hypot(doubled_db, dropped_db) / 2**0.5, abs=1e-3
    )
    # Every other frame at twice the power is the same level.
    pulsed = np.arange(9000) % 2 * 2**0.5
    assert error_db([2 * base * steady], [2 * base * pulsed]) == pytest.approx(0, abs=1e-3)


def test_fidelity_does_not_depend_on_its_blocks(pattern, monkeypatch):
    coded = pattern.with_magnitudes(np.roll(pattern.magnitudes, 1, axis=0))
    whole = tt.fidelity(pattern, coded).measures()
    monkeypatch.setattr("tonotope.metrics.fidelity._BLOCK_FRAMES", 7)
    assert tt.fidelity(pattern, coded).measures() == pytest.approx(whole)


def test_student_interval_by_hand():
    # The standard error is 10 / sqrt(3), and t at 2 degrees of freedom is 4.303.
    assert student_mean([60, 70, 80]) == pytest.approx((70, 45.16, 94.84), abs=0.01)
    assert student_mean([60]) == (60, None, None)


def test_bootstrap_has_the_normal_width_and_respects_groups():
    values = np.random.default_rng(0).standard_normal(400)
    _, low, high = bootstrap_mean([*values, np.nan])
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)
    _, grouped_low, grouped_high = bootstrap_mean(np.tile(values, 4), [str(n) for n in range(400)] * 4)
    assert grouped_high - grouped_low == pytest.approx(high - low, rel=0.1)
