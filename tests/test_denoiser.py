import numpy as np
import pytest
from helpers import cli, level_db, refusal

import tonotope as tt
from tonotope.cli.run import SAMPLE
from tonotope.strategies.strategy import Strategy

CLINICAL = tt.load_map("clinical")


def white(sample_count, rms):
    return rms * np.random.default_rng(0).standard_normal(sample_count)


@pytest.fixture(scope="module")
def at_0_db(speech):
    return tt.Audio(speech.samples + white(len(speech.samples), speech.samples.std()))


@pytest.mark.parametrize("map", [CLINICAL, tt.CIS().map])
def test_the_wiener_baseline_lowers_steady_noise_and_passes_what_stands_out(map):
    samples = white(48000, 0.003)
    samples[32000:36000] *= 30
    plain, cleaned = (Strategy(map, denoise).envelopes(tt.Audio(samples)) for denoise in (False, "wiener"))
    steady, burst = (slice(start // map.hop_samples, (start + 3000) // map.hop_samples) for start in (28000, 32500))
    assert level_db(cleaned[steady]) < level_db(plain[steady]) - 3
    assert level_db(cleaned[burst]) == pytest.approx(level_db(plain[burst]), abs=0.5)


@pytest.mark.parametrize("denoise", [True, "wiener", "denoiser-ace"])
def test_the_limit_caps_the_attenuation_and_is_reached(at_0_db, denoise):
    plain = tt.ACE().envelopes(at_0_db)
    gains = tt.ACE(denoise=denoise, denoise_limit_db=6).envelopes(at_0_db) / plain
    assert -6.001 < 20 * np.log10(gains.min()) < -5.5
    np.testing.assert_allclose(tt.ACE(denoise=denoise, denoise_limit_db=0).envelopes(at_0_db), plain, rtol=1e-5)


def test_the_limit_is_a_flag_and_is_saved_with_a_chain(tmp_path, speech):
    chain = tt.Chain(denoise="wiener", denoise_limit_db=3, codec="dpcm-3")
    chain.save(tmp_path / "chain.json")
    assert tt.Chain.load(tmp_path / "chain.json").identity() == chain.identity()
    assert chain.replace(denoise_limit_db=4).identity() != chain.identity()
    cli("stimulate", SAMPLE, "-o", tmp_path, "--denoiser", "Wiener", "--denoise-limit-db", 3)
    pattern = tt.load_pattern(tmp_path / "sample.npz")
    assert pattern.origin.denoised
    np.testing.assert_array_equal(pattern.magnitudes, chain.strategy.process(speech).magnitudes)


def test_a_limit_that_would_do_nothing_or_amplify_is_refused(tmp_path):
    assert "needs a denoiser" in refusal("stimulate", SAMPLE, "-o", tmp_path, "--denoise-limit-db", 3)
    for limit_db in (-6, np.nan):
        with pytest.raises(tt.TonotopeError, match="from 0 up"):
            tt.ACE(denoise=True, denoise_limit_db=limit_db)
