import numpy as np
import pytest
from helpers import chunks, cli, level_db, refusal, tone

import tonotope as tt
from tonotope.cli.run import SAMPLE
from tonotope.enhancers.beamformers.spectra import STEP_SAMPLES
from tonotope.models.model import Model
from tonotope.pipeline.strategy import Strategy

CLINICAL = tt.load_map("clinical")
MAPS = {
    "clinical": CLINICAL,
    "research": tt.Map(),
    "cis": tt.CIS().map,
    "four slow bands": CLINICAL.replace(electrodes=(20, 15, 10, 5), maxima=4, rate_hz=250, level=45),
    "fast and loud": CLINICAL.replace(rate_hz=3500, maxima=4, level=85, envelope="power-sum"),
}
each_map = pytest.mark.parametrize("map", MAPS.values(), ids=MAPS)
each_lookahead = pytest.mark.parametrize("lookahead_ms", [0, 8])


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


@pytest.mark.parametrize("denoise", [True, "wiener", "denoiser", "denoiser-ace"])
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
        with pytest.raises(tt.TonotopeError, match="denoise_limit_db"):
            tt.ACE(denoise=True, denoise_limit_db=limit_db)


def magnitudes(map, denoise, samples):
    return np.maximum(Strategy(map, denoise).process(tt.Audio(samples)).magnitudes, 0)


@each_map
def test_one_model_beats_the_baseline_in_noise_on_any_map(speech, at_0_db, map):
    plain, wiener, trained = (tt.vstoi(speech, Strategy(map, way).process(at_0_db)) for way in (False, "wiener", True))
    assert trained > max(plain + 0.04, wiener)


@each_map
@each_lookahead
def test_speech_without_noise_gains_and_loses_nothing(speech, map, lookahead_ms):
    plain, denoised = (
        Strategy(map).process(speech),
        Strategy(map, True, denoise_lookahead_ms=lookahead_ms).process(speech),
    )
    assert tt.vstoi(speech, denoised) == pytest.approx(tt.vstoi(speech, plain), abs=0.01)
    assert tt.fidelity(plain, denoised).measures()["pitch_cue"] > 0.9


@each_map
def test_tones_and_sirens_are_kept_to_their_end(map):
    sweep_hz = 1000 + 400 * np.sin(2 * np.pi * 0.3 * np.arange(160_000) / 16000)
    siren = np.sin(2 * np.pi * np.cumsum(sweep_hz) / 16000)
    for samples in (siren, *(tone(frequency_hz, seconds=10).samples for frequency_hz in (440, 1000, 3100))):
        plain, denoised = (np.array_split(magnitudes(map, denoise, samples), 10) for denoise in (False, True))
        assert all(0.7 < after.sum() / before.sum() <= 1 for before, after in zip(plain, denoised, strict=True))


@each_map
def test_an_alarm_that_starts_in_noise_comes_through(map):
    samples = white(96_000, 0.1)
    samples[48_000:] += tone(1000, 0.14, seconds=3).samples
    band, frames = np.searchsorted(map.edges_hz, 1000) - 1, slice(52_000 // map.hop_samples, None)
    plain, denoised = (magnitudes(map, denoise, samples)[frames, band].sum() for denoise in (False, True))
    assert denoised > 0.7 * plain


def test_gains_do_not_depend_on_the_level_and_never_exceed_1(at_0_db):
    loud, soft = (tt.ACE(denoise=True).envelopes(at_0_db, level_db) for level_db in (0, -40))
    np.testing.assert_allclose(100 * soft, loud, rtol=0.02, atol=1e-4)
    assert (loud <= tt.ACE().envelopes(at_0_db, 0) * 1.000001).all()


def test_the_steps_add_no_pitch():
    """Gains that jumped at each step would make the envelopes change most in those frames."""
    strategy = Strategy(CLINICAL.replace(rate_hz=1000), True)
    levels = np.log(strategy.envelopes(tt.Audio(white(64_000, 0.1)))[1000:]).mean(axis=1)
    changes = np.square(np.diff(levels, prepend=levels[0])).reshape(-1, STEP_SAMPLES // 16).mean(axis=0)
    assert changes.max() < 2 * changes.min()


@pytest.mark.parametrize(("lookahead_ms", "microphones"), [(0, 1), (3, 1), (8, 1), (0, 2), (8, 2)])
@pytest.mark.parametrize("rate_hz", [60, 720, 3500])
def test_chunks_give_the_same_bits_and_frames_wait_only_for_the_stated_delay(
    at_0_db, rate_hz, lookahead_ms, microphones
):
    map, samples = CLINICAL.replace(level="none", rate_hz=rate_hz), at_0_db.samples[:12001] / 10
    keys = {"microphones": microphones, "beamformer": "adaptive" if microphones == 2 else "none"}
    strategy = Strategy(map, True, denoise_lookahead_ms=lookahead_ms, **keys)
    audio = tt.Audio(samples)
    if microphones == 2:
        audio = tt.Audio.from_microphones(samples, np.roll(samples, 1))
    whole, live = strategy.process(audio).magnitudes, strategy.stream()
    frames = [live.push(chunk.T) for chunk in chunks(audio.samples.T, rate_hz)]
    added_samples = live.delay_samples - Strategy(map).stream().delay_samples
    assert 0 <= 16 * lookahead_ms + 32 * (microphones - 1) - added_samples < map.hop_samples
    assert len(np.concatenate(frames)) == (len(samples) - added_samples) // map.hop_samples
    assert len(whole) == -(-len(samples) // map.hop_samples)
    np.testing.assert_array_equal(np.concatenate([*frames, live.flush()]), whole)


def test_each_further_lookahead_helps(speech, at_0_db):
    strategies = (Strategy(CLINICAL, True, denoise_lookahead_ms=time_ms) for time_ms in (0, 3, 8))
    assert (np.diff([tt.vstoi(speech, strategy.process(at_0_db)) for strategy in strategies]) > 0).all()


def test_lookahead_keeps_the_frames_in_their_places(at_0_db):
    ahead = Strategy(CLINICAL, True, denoise_limit_db=0, denoise_lookahead_ms=8)
    np.testing.assert_allclose(ahead.envelopes(at_0_db), Strategy(CLINICAL).envelopes(at_0_db), rtol=1e-5)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--denoise-lookahead-ms 4", "needs a denoiser"),
        ("--denoise-lookahead-ms 9 --denoise", "less than or equal to 8"),
        ("--denoise-lookahead-ms 4 --denoiser wiener", "cannot look ahead"),
        ("--denoise-lookahead-ms 4 --denoiser denoiser", "cannot look ahead"),
    ],
)
def test_lookahead_that_cannot_be_had_is_refused(tmp_path, flags, cause):
    assert cause in refusal("stimulate", SAMPLE, "-o", tmp_path, *flags.split())


def test_chains_of_the_last_release_keep_their_denoiser():
    assert [tt.Chain(denoise=True, format_version=version).pinned().denoise for version in (2, 3)] == [
        "denoiser",
        "denoiser-2",
    ]


def test_the_shipped_model_is_small_enough():
    model = tt.ACE(denoise=True).model
    sizes = {name: values.size for name, values in model.weights.items() if name.endswith(".weights")}
    for_each_cell = sum(sizes.pop(f"{name}.weights") for name in ("cell_input", "cell_state", "hidden", "rules"))
    assert model.weight_count <= 400_000
    assert (sum(sizes.values()) / 2 + 32 * for_each_cell) * 16000 / STEP_SAMPLES <= 100e6


def test_a_damaged_model_is_refused():
    model = tt.ACE(denoise=True).model
    with pytest.raises(tt.TonotopeError, match=r"rules\.weights.*shaped"):
        tt.ACE(denoise=Model(model.card, model.weights | {"rules.weights": model.weights["rules.weights"][:, :4]}))
    with pytest.raises(tt.TonotopeError, match="limit_db"):
        tt.ACE(denoise=Model(model.card.model_copy(update={"architecture": {"gains": "subband"}}), model.weights))
