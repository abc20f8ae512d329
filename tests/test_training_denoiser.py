import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import cli

import tonotope as tt
from tonotope.scenes.corpus import open_corpus
from tonotope.strategies.grid_denoiser import Contrasts
from tonotope.strategies.grid_features import GridFeatures, grid_overlaps
from tonotope.training import networks
from tonotope.training.denoiser import network
from tonotope.training.denoiser.loss import envelope_loss
from tonotope.training.denoiser.recordings import Excerpt, Listener, Recordings
from tonotope.training.denoiser.settings import DenoiserSettings


@pytest.mark.parametrize("kind", [tt.ACE, tt.CIS])
def test_the_kernels_equal_their_jax_twin(noisy, kind):
    audio, plain = tt.Audio(noisy.samples[:16000]), kind(level="none", rate_hz=500)
    denoising = kind(plain.map, denoise=True, denoise_limit_db=200)
    envelopes, (features, powers) = plain.envelopes(audio), GridFeatures().push(audio.samples[:-128])
    contrasts = Contrasts(plain.map).push(envelopes)[4:].reshape(-1, 4, 3, plain.map.band_count).transpose(2, 3, 1, 0)
    states = np.zeros((2, 1, denoising.model.card.architecture["size"]), np.float32)
    rules = jax.jit(network.grid_rules)(dict(denoising.model.weights), features[:, None], states)[0]
    gains = jax.jit(network.band_gains)(rules, powers[:, None], grid_overlaps(plain.map)[None], contrasts[:, None])
    expected, found = gains[0].T.reshape(-1, plain.map.band_count), (denoising.envelopes(audio) / envelopes)[4:]
    # The twin has no rule to ramp from in its first step, and multiplies in bfloat16.
    np.testing.assert_allclose(found[4:], expected[4:], atol=0.03)
    assert np.abs(found[4:] - expected[4:]).mean() < 0.002 < found.std() / 20


def test_the_quick_gradients_are_those_of_the_plain_network():
    rng = np.random.default_rng(0)
    parameters, features = network.initial_parameters(16, rng), rng.standard_normal((6, 2, 256), np.float32)
    states = rng.uniform(-1, 1, (2, 2, 16)).astype(np.float32)

    def plain(parameters):
        layers = [jax.nn.relu(networks.affine(parameters, "features", features))]
        for name, first in zip(("first", "second"), states, strict=True):

            def step(state, from_input, name=name):
                return (
                    networks.gru_update(from_input, networks.affine(parameters, f"{name}_state", state), state),
                ) * 2

            layers.append(jax.lax.scan(step, first, networks.affine(parameters, f"{name}_input", layers[-1]))[1])
        return jnp.sin(networks.affine(parameters, "rules", jnp.concatenate(layers, -1))).sum()

    found = jax.jit(jax.grad(lambda p: jnp.sin(network.grid_rules(p, features, states)[0]).sum()))(parameters)
    for name, expected in jax.jit(jax.grad(plain))(parameters).items():
        assert np.linalg.norm(found[name] - expected) < 0.03 * np.linalg.norm(expected), name


def test_on_a_sound_without_noise_the_loss_pays_for_no_change(corpus):
    rng, recordings = np.random.default_rng(0), Recordings(open_corpus(corpus))
    batch = Excerpt(*map(np.array, zip(*(recordings.excerpts(Listener(rng), rng)[1] for _ in range(6)), strict=True)))
    batch = batch._replace(quietness=np.ones(6))
    wanted, loss = (
        batch.wanted.astype(np.float32),
        jax.jit(lambda x: envelope_loss(DenoiserSettings(), x, batch, False)),
    )
    flutter, tilt = 1 + 0.5 * np.sin(np.arange(4) * np.pi / 2)[:, None], np.linspace(1, 0.5, 22)[:, None, None]
    assert all(loss(trick) > loss(wanted) for trick in (wanted * flutter, wanted * tilt, wanted**1.2, 1.5 * wanted))


def test_a_denoiser_learns_and_serves_other_maps_than_its_own(corpus, tmp_path, noisy):
    cli("scenes", "--data", corpus, "--split", "dev", "--count", 2, "--list-only", "-o", tmp_path)
    places = ["--data", corpus, "--dev-scenes", tmp_path / "scenes.csv", "-o", tmp_path / "run", "--json"]
    changes = [f"--set={change}" for change in ("size=16", "mixtures=24", "batch_size=6", "learning_rate=0.02")]
    (stage,) = cli("train", "denoiser", "--steps", 60, *changes, *places).json
    assert stage["gain"] > 0.005
    assert tt.CIS(denoise=tmp_path / "run" / "denoiser.safetensors").process(noisy).origin.denoised
