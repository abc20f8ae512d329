import numpy as np
import plain_numpy
import pystoi
import pytest

import tonotope as tt
from tonotope.metrics.statistics import bootstrap_mean, student_mean
from tonotope.pattern import Origin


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
    assert tt.fidelity(uncoded, coded).measures() == pytest.approx(expected)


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
