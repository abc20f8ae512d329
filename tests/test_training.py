import os
import shlex
import subprocess
import tomllib

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import REFERENCE, TONOTOPE, cli, refusal
from scipy.special import ndtri

import tonotope as tt
from tonotope.codecs.predictor import SLOPE_GAIN
from tonotope.codecs.stream import StreamCodec, to_drives
from tonotope.models.model import Model, load_model
from tonotope.plumbing.tables import read_table
from tonotope.strategies.noise_features import NoiseFeatures, step_frames
from tonotope.strategies.time_delay import TimeDelayNetwork
from tonotope.training import networks
from tonotope.training.cisf import trainer as cisf
from tonotope.training.dae.autoencoder import weighted_error
from tonotope.training.dae.kiefer_wolfowitz import kiefer_wolfowitz_step
from tonotope.training.dae.quantisers import k_means, lloyd_max
from tonotope.training.denoiser import trainer as denoiser
from tonotope.training.run import Run
from tonotope.training.settings import parse_name, settings_for
from tonotope.training.stream.gradient import Recorder
from tonotope.training.stream.loss import decoder_outputs
from tonotope.training.vstoi import DifferentiableVstoi


@pytest.mark.parametrize("strategy", [tt.ACE(), tt.CIS()])
def test_the_differentiable_vstoi_follows_the_real_one(speech, noisy, strategy):
    # The pause makes STOI drop frames, and the last pattern has no stimulation at all.
    paused = tt.Audio(speech.samples * (np.abs(np.arange(len(speech.samples)) - 30000) > 5000))
    cleans = [speech, paused, speech]
    patterns = [strategy.process(audio) for audio in (noisy, noisy, tt.Audio(0 * speech.samples))]
    vstoi = DifferentiableVstoi(patterns[0].origin)
    targets, magnitudes = vstoi.prepare(cleans), np.array([pattern.magnitudes for pattern in patterns])
    for extended in (False, True):
        expected = [tt.vstoi(*pair, extended) for pair in zip(cleans, patterns, strict=True)]
        np.testing.assert_allclose(jax.jit(vstoi, static_argnums=2)(magnitudes, targets, extended), expected, atol=1e-4)


def test_its_gradients_are_finite_on_silence_and_raise_the_real_score(speech, noisy):
    pattern, silence = tt.ACE().process(noisy), tt.Audio(0 * speech.samples)
    vstoi = DifferentiableVstoi(pattern.origin)
    targets = vstoi.prepare([speech, speech, silence])
    envelopes = (
        np.where(pattern.magnitudes < 0, 0, vstoi.expand(pattern.magnitudes)) * np.float32([1, 0, 1])[:, None, None]
    )
    gradients = jax.jit(jax.grad(lambda e: sum(vstoi.score_envelopes(e, targets)).sum()))(envelopes)
    assert np.isfinite(gradients).all()
    stepped = np.where(pattern.magnitudes < 0, -1, np.clip(pattern.magnitudes + 0.03 * np.sign(gradients[0]), 0, 1))
    assert tt.vstoi(speech, pattern.with_magnitudes(stepped)) > tt.vstoi(speech, pattern) + 0.01


def test_equation_1_by_hand():
    loss = weighted_error(jnp.array([[0.3, 0.4, -2.0, -0.1]]), jnp.array([[0.5, -1, -1, 0.0]]), alpha=0.25)
    assert loss == pytest.approx((0.75 * (0.2**2 + 0.1**2) + 0.25 * 0.4) / 4)


def test_equation_2_by_hand():
    # For f = 3w the two scores differ by 6c times the sign, so the step is 6 / (A + k + 1)^0.602.
    weights, _ = kiefer_wolfowitz_step(
        {"w": np.float32([1])}, lambda w: 3 * w["w"][0], 9, 90, 0.1, np.random.default_rng(0)
    )
    assert weights["w"][0] == pytest.approx(1 + 6 / 100**0.602, rel=1e-5)


def test_the_paper_recipe_is_the_papers():
    settings = settings_for([parse_name("vq-dae-15")], {"recipe": "paper"})
    assert (settings.hidden, settings.latents, settings.files, settings.epochs, settings.batch_size) == (
        (30, 14),
        5,
        100,
        500,
        128,
    )
    assert (settings.alpha, settings.learning_rate, settings.kw_stability, settings.kw_perturbation) == (
        0.46834,
        0.0016,
        11337,
        0.0129,
    )
    assert (settings.steps, settings.vstoi_steps) == (7000, 0)


def test_quantisers_find_known_optima():
    rng = np.random.default_rng(0)
    # Max (1960) tabulates these levels for a unit Gaussian.
    assert lloyd_max(ndtri(np.linspace(0, 1, 100_001)[1:-1]), 4) == pytest.approx(
        [-1.510, -0.4528, 0.4528, 1.510], abs=0.001
    )
    points = (rng.choice([-3, 3], (2000, 1)) + 0.1 * rng.standard_normal((2000, 1))).astype(np.float32)
    assert np.sort(k_means(points, 2, rng).ravel()) == pytest.approx([-3, 3], abs=0.02)


def test_the_stream_kernels_and_their_gradients_equal_plain_jax(pattern):
    model, lead, rng = tt.load_codec("default").model, 5, np.random.default_rng(0)
    # Layers on this grid are exact in bfloat16.
    layers = {name: values for name, values in model.weights.items() if name.endswith((".weights", ".bias"))}
    layers = {name: np.round(32 * values.clip(-2, 2)) / 32 for name, values in layers.items()}
    codec = StreamCodec(Model(model.card, model.weights | layers))
    drives = to_drives(pattern.magnitudes[600:960].reshape(9, 40, 22), codec.map)
    recorder = Recorder()
    trace = recorder.record(codec, drives, rng.random((1, 35)) < 0.2, lead)
    # Only the joiner counts, since it alone starts from a known state.
    at_heads = rng.standard_normal(trace.heads.shape, np.float32) * (np.arange(10) == 9)[:, None, None]
    estimates, words = trace.estimates[9], trace.words[9]

    def heads_of(weights):
        slopes = SLOPE_GAIN * (estimates[2:] - estimates[1:-1])
        inputs = jnp.hstack([estimates[2:], slopes, weights["codebook"][words], words[:, None] < 0])

        def step(hidden, drive):
            hidden = networks.gru_update(drive, networks.affine(weights, "hidden", hidden), hidden)
            return hidden, hidden

        start = jnp.zeros(codec.predictor.hidden_size)
        return networks.affine(
            weights,
            "heads",
            jnp.vstack([start, jax.lax.scan(step, start, networks.affine(weights, "inputs", inputs))[1]]),
        )

    weights = dict(codec.model.weights)
    np.testing.assert_allclose(trace.heads[9], heads_of(weights), atol=1e-4)
    np.testing.assert_allclose(trace.estimates[:, 2:], decoder_outputs(weights, trace.heads, trace)[0], atol=1e-4)
    expected = jax.grad(lambda weights: (heads_of(weights) * at_heads[9]).sum())(weights)
    for name, gradient in recorder.gradients(at_heads).items():
        np.testing.assert_allclose(gradient, expected[name], atol=2e-3, rtol=1e-3, err_msg=name)


def test_the_denoiser_kernel_equals_its_jax_twin(noisy):
    map, audio = tt.Map(level="none"), tt.Audio(noisy.samples[:18000])
    plain, denoising = tt.ACE(map).envelopes(audio), tt.ACE(map, denoise=True)
    gains = denoiser.band_gains(dict(denoising.model.weights), NoiseFeatures(map).push(audio.samples, plain)[None])
    expected = plain * np.repeat(gains[0], step_frames(map), axis=0)[: len(plain)]
    np.testing.assert_allclose(denoising.envelopes(audio), expected, rtol=1e-3, atol=1e-6)


def test_the_time_delay_network_equals_its_jax_twin_and_is_the_papers():
    model = tt.CISF().model
    assert [model.weights[f"layer{index}.weights"].shape for index in range(3)] == [(7 * 8, 8), (3 * 8, 24), (24, 8)]
    inputs, scales = np.random.default_rng(0).uniform(0.01, 1, (50, 8)).astype(np.float32), model.weights["scales"]
    expected = cisf.forward(dict(model.weights), inputs[None])[0] * scales
    np.testing.assert_allclose(TimeDelayNetwork(model).push(inputs * scales), expected, atol=1e-6)


def test_an_interrupted_stage_resumes_to_the_same_result(tmp_path):
    taken = []

    def train(folder, stop_at=None, identity="same"):
        def advance(state, step, rng):
            if step == stop_at:
                raise KeyboardInterrupt
            taken.append(step)
            return {"w": state["w"] + rng.random()}, 0.0

        return Run(folder, identity, 0).stage("stage", 20, {"w": np.zeros(1)}, advance, lambda _: {})["w"]

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, stop_at=11)
    resumed = train(tmp_path)
    assert taken == [*range(11), *range(10, 20)]
    assert resumed == train(None)
    with pytest.raises(tt.TonotopeError, match="other settings"):
        train(tmp_path, identity="changed")


@pytest.fixture
def train(corpus, tmp_path):
    cli("scenes", "--data", corpus, "--split", "dev", "--count", 2, "--list-only", "-o", tmp_path)
    common = ["--data", corpus, "--dev-scenes", tmp_path / "scenes.csv", "-o", tmp_path / "run", "--json"]
    return lambda command: cli("train", *shlex.split(command), *common).json


def test_autoencoders_train_for_any_map_and_record_how(train, tmp_path):
    command = (
        f"vq-dae-6 msq-dae-6 --hidden 12,8 --latents 3 --files 4 --epochs 8 --steps 2 --map {REFERENCE / 'map19.toml'}"
    )
    stages = train(f"{command} --set vstoi_steps=3 --set mixtures=4 --seed 5")
    assert [s["stage"] for s in stages] == [
        "weighted-error",
        "differentiable-vstoi",
        "kiefer-wolfowitz",
        "vq-dae-6",
        "msq-dae-6",
    ]
    losses = [row.number("loss") for row in read_table(tmp_path / "run" / "learning-curve.csv", ["loss"])]
    assert losses[7] < losses[0] and (tmp_path / "run" / "learning-curve.png").exists()
    for name in ("vq-dae-6", "msq-dae-6"):
        tt.check_codec(codec := tt.load_codec(tmp_path / "run" / f"{name}.safetensors"))
    assert (codec.map.band_count, codec.word_bits, codec.model.card.seed) == (19, 6, 5)
    assert "--set latents=3" in codec.model.card.command and "/" not in codec.model.card.command


def test_a_stream_codec_learns(train, tmp_path):
    train("stream-4 --steps 2 --set warm_up_steps=40 --set size=16 --set mixtures=6")
    errors = [row.number("magnitude_error") for row in read_table(tmp_path / "run" / "learning-curve.csv", ["loss"])]
    assert errors[-1] < errors[0]
    tt.check_codec(tt.load_codec(tmp_path / "run" / "stream-4.safetensors"))


def test_a_denoiser_learns(train, tmp_path, noisy):
    (stage,) = train("denoiser --map cis --steps 20 --set size=16 --set mixtures=16")
    assert stage["gain"] > 0
    assert tt.CIS(denoise=tmp_path / "run" / "denoiser-cis.safetensors").process(noisy).origin.denoised


def test_cisf_sweeps_sizes_and_keeps_the_generalisation_peak(train, tmp_path):
    stages = train("cisf --files 4 --epochs 10 --set hidden=[[2,3],[4,6]] --set generalisation_peak=true")
    curve = list(read_table(tmp_path / "run" / "learning-curve.csv", ["loss"]))
    best = max(curve, key=lambda row: row.number("envelope_snr_rise_db"))
    hidden = load_model(tmp_path / "run" / "cisf.safetensors").card.architecture["hidden"]
    assert len(stages) == 2 and best.text("stage") == "cisf-{}-{}".format(*hidden)


@pytest.mark.parametrize("rule", ["min_error", "min_gradient"])
def test_cisf_stops_early_by_each_rule(train, rule):
    assert train(f"cisf --files 2 --set {rule}=10")[0]["step"] == 1


def test_bad_training_requests_are_refused_at_once(corpus, tmp_path):
    for arguments, cause in (
        (["sq-dae-12"], "multiple of the 5 latents"),
        (["stream-40"], "2 to 12 bits"),
        (["stream-7", "vq-dae-15"], "one kind"),
        (["--set", "stepz=1"], "unknown key 'stepz'"),
    ):
        assert cause in refusal("train", *arguments, "--data", corpus, "-o", tmp_path)
    assert "no corpus" in refusal("train", "-o", tmp_path)


def test_search_is_seeded_resumes_and_feeds_train(corpus, tmp_path):
    arguments = [
        "search",
        "--data",
        corpus,
        "--trials",
        6,
        "--epochs",
        5,
        "--steps",
        1,
        "--workers",
        1,
        "-o",
        tmp_path,
        "--json",
    ]
    best, trials = cli(*arguments).json, (tmp_path / "trials.csv").read_text()
    cache = (tmp_path / "cache.sqlite").read_bytes()
    subprocess.run([*TONOTOPE, *map(str, arguments)], env=os.environ | {"PYTHONHASHSEED": "1"}, check=True)
    assert (tmp_path / "trials.csv").read_text() == trials
    assert (tmp_path / "cache.sqlite").read_bytes() == cache, "no finished trial may run again"
    assert "[16, 8]" in trials.splitlines()[1] and best["vstoi"] >= best["default_vstoi"]
    settings = settings_for([parse_name("vq-dae-15")], tomllib.loads((tmp_path / "best.toml").read_text()))
    assert (list(settings.hidden), settings.alpha) == (best["hidden"], best["alpha"])
