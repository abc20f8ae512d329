import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tonotope as tt
from tonotope.enhancers.beamformers.stage import Beamformer
from tonotope.enhancers.cells import cell_overlaps
from tonotope.enhancers.denoising import Denoising
from tonotope.enhancers.rules import Contrasts
from tonotope.enhancers.subband.features import Features
from tonotope.enhancers.two_ears.denoiser import TwoEarDenoising
from tonotope.enhancers.two_ears.far_ear import FarEar
from tonotope.models.model import Model
from tonotope.pipeline.table import Part
from tonotope.scenes.corpus import open_corpus
from tonotope.stages.protocol import Block, Live
from tonotope.strategies.loudness import loudness_growth
from tonotope.training import networks
from tonotope.training.denoiser import layers, music, network, side_network
from tonotope.training.denoiser.acoustics import Head, SimulatedRoom, sphere_transfers
from tonotope.training.denoiser.batches import Batches
from tonotope.training.denoiser.listeners import with_most_bands
from tonotope.training.denoiser.loss import envelope_loss
from tonotope.training.denoiser.recordings import FEATURE_UNIT, Inputs, OneEarRecordings
from tonotope.training.denoiser.settings import DenoiserSettings
from tonotope.training.denoiser.sources import Sources
from tonotope.training.denoiser.two_ear_recordings import SideInputs
from tonotope.training.run import TrainingRun

pytestmark = pytest.mark.training


@pytest.fixture
def recordings(corpus, tmp_path):
    return OneEarRecordings(Sources(open_corpus(corpus), tmp_path))


@pytest.mark.slow
def test_the_kernels_equal_their_jax_twin_at_each_lookahead(noisy):
    parameters = network.initial_parameters(16, 16, np.random.default_rng(0))
    parameters["rules.weights"] *= 10
    card = tt.ACE(denoise=True).model.card.model_copy(update={"architecture": {"gains": "subband", "limit_db": 200}})
    plain, samples = tt.ACE(level="none", rate_hz=500), noisy.samples[:16000]
    microphones = Block(sound=samples, rear=np.roll(samples, 1) + np.float32(0.1) * samples[::-1])
    block = Beamformer("adaptive").open_ear(0).flush(microphones)
    envelopes = plain.envelopes(tt.Audio(block.sound))
    fine, powers, quick = Features().push(block.sound, block.directions)
    contrasts = Contrasts(plain.map).push(envelopes)[4:].reshape(-1, 4, 3, 22).transpose(2, 3, 1, 0)
    features = fine[:-1] / FEATURE_UNIT, quick[1:-1].reshape(-1, 2, *quick.shape[1:]) / FEATURE_UNIT
    inputs = Inputs(*(part[None] for part in (*features, powers[:-1], contrasts, cell_overlaps(plain.map))))
    rules, *_ = network.forwards(parameters, inputs, network.initial_states(parameters, 1), network.RecordedCells)
    twin = network.band_gains(rules, inputs)
    for lookahead_ms, gains in zip((0, 4, 8), twin, strict=True):
        stage = Denoising(plain.map, Model(card, parameters), None, lookahead_ms).open_ear(0)
        found = (stage.flush(block._replace(envelopes=envelopes)).envelopes / envelopes)[4:]
        # The twin begins a step later and ends a step sooner, and multiplies in bfloat16.
        errors = np.abs(found - gains[0].T.reshape(-1, 22))[40:-4]
        assert errors.max() < 0.03 and errors.mean() < 0.002 < found.std() / 20


@pytest.mark.slow
def test_the_quick_gradients_are_those_of_a_plain_gru():
    rng = np.random.default_rng(0)
    parameters = networks.new_layer("gru_input", 8, 48, rng) | networks.new_layer("gru_state", 16, 48, rng)
    inputs, first = rng.standard_normal((9, 2, 8), np.float32), rng.uniform(-1, 1, (2, 16)).astype(np.float32)

    def plain(parameters):
        def step(state, from_input):
            return (networks.gru_update(from_input, networks.affine(parameters, "gru_state", state), state),) * 2

        return jnp.sin(jax.lax.scan(step, first, networks.affine(parameters, "gru_input", inputs))[1]).sum()

    found = jax.jit(jax.grad(lambda p: jnp.sin(layers.recurrent_layer(p, "gru", inputs, first)).sum()))(parameters)
    for name, expected in jax.jit(jax.grad(plain))(parameters).items():
        assert np.linalg.norm(found[name] - expected) < 0.03 * np.linalg.norm(expected), name


def test_the_simulated_head_is_a_rigid_sphere():
    """It doubles the pressure of high frequencies on the near side, and delays low ones 1.5 times as much as air."""
    near, far = sphere_transfers(np.array([1.0, -1.0]), radius_m=0.0875)
    assert abs(near[0]) == pytest.approx(1, abs=0.01) and abs(near[-1]) == pytest.approx(2, abs=0.1)
    assert np.angle(near[1] / far[1]) / (2 * np.pi * 250) == pytest.approx(1.5 * 0.175 / 343, rel=0.05)


def test_a_simulated_room_has_its_reverberation_time_and_level():
    rng = np.random.default_rng(0)
    energies = np.square(np.fft.irfft(SimulatedRoom(Head(rng), 0.6).transfer(0, 5, rng))[0])
    assert 10 * np.log10(energies[1000:2000].sum() / energies[4200:5200].sum()) == pytest.approx(20, abs=2)
    assert 10 * np.log10(energies[:40].sum() / energies[40:].sum()) == pytest.approx(5, abs=3)


def test_on_a_sound_without_noise_the_loss_pays_for_no_change(recordings):
    batch = recordings.several(3, np.random.default_rng(0))[1]._replace(quietness=np.ones(9))
    wanted, loss = (
        batch.wanted.astype(np.float32),
        jax.jit(lambda x: envelope_loss(DenoiserSettings(), x, batch, False, True)),
    )
    flutter, tilt = 1 + 0.5 * np.sin(np.arange(4) * np.pi / 2)[:, None], np.linspace(1, 0.5, 22)[:, None, None]
    assert all(loss(trick) > loss(wanted) for trick in (wanted * flutter, wanted * tilt, wanted**1.2, 1.5 * wanted))


def test_every_kind_of_sound_gives_finite_rows_and_those_to_keep_are_wanted_whole(recordings):
    inputs, aim = recordings.several(40, np.random.default_rng(0))
    assert all(np.isfinite(part).all() for part in (*inputs, *aim))
    alone = (aim.is_speech == 0) & (aim.wanted == aim.envelopes).all(axis=(1, 2, 3))
    assert 0 < alone.sum() < len(alone) / 3
    for seed in range(30):
        sound = music.produced(music.made_up_music(rng := np.random.default_rng(seed)), rng)
        assert sound.shape == (64000,) and np.sqrt(np.mean(np.square(sound))) == pytest.approx(1, rel=1e-3)


class Numbered:
    """Each excerpt is its recording's random number, plus its own place in that recording."""

    def several(self, count, rng):
        return (10 * rng.integers(10**8, size=(count, 1)) + np.arange(3)).ravel()


def test_batches_play_recordings_through_and_renew_them_and_resume_alike():
    def rows(steps, label=""):
        with Batches(
            Numbered(), TrainingRun(None, "", 0), DenoiserSettings(mixtures=30, uses=4, batch_size=8), label
        ) as batches:
            return np.array([batches.at(step) for step in steps]).swapaxes(0, 1)

    excerpts, starts = rows(range(200))
    np.testing.assert_array_equal(starts, excerpts % 10 == 0)
    assert (np.diff(excerpts, axis=0)[starts[1:] == 0] == 1).all()
    assert starts.sum() / len(set(excerpts[starts == 1])) == pytest.approx(4, abs=0.6)
    assert not set(excerpts[:50].ravel()) & set(excerpts[100:].ravel())
    np.testing.assert_array_equal(rows(range(121, 200))[0], excerpts[121:])
    assert not set(excerpts.ravel()) & set(rows(range(50), "-round-2")[0].ravel())


def test_the_side_network_equals_its_jax_twin(noisy):
    samples = np.stack([noisy.samples[:16000], noisy.samples[:16000] + 0.05 * np.sin(np.arange(16000) ** 1.5)])
    one = tt.ACE(channels=12, level="none", rate_hz=500, denoise=True, denoise_limit_db=200)
    stage, audio = TwoEarDenoising([one.denoising] * 2, [[], []], 2), tt.Audio.from_ears(*map(tt.Audio, samples))
    plain, cleaned = tt.ACE(one.map).envelopes(audio), one.envelopes(audio)
    sent = [loudness_growth(one.map).envelopes(pattern.magnitudes) for pattern in one.process_ears(audio)]
    cues = FarEar(one.map, one.map, 2).push(plain[0], cleaned[0], *sent, np.zeros(500, bool))
    inputs = SideInputs(
        with_most_bands(cues.steps[:-1].swapaxes(1, 2)).swapaxes(1, 2)[None],
        with_most_bands(cues.terms[4:]).reshape(-1, 4, 3, 22).transpose(2, 3, 1, 0)[None],
        with_most_bands(np.ones((1, 12))),
    )
    states = np.zeros((22, 1, stage.model.card.architecture["size"]), np.float32)
    expected = jax.jit(side_network.gains)(dict(stage.model.weights), inputs, states)[0][0].T.reshape(-1, 22)[20:, :12]
    builder = tt.Chain(map=one.map).builder
    plain_stages = builder.stages(builder.ears(2), Part.ENVELOPES)
    found = (Live([*plain_stages, stage], "envelopes", 2).push(samples) / plain)[0, 24:]
    assert np.abs(found - expected).mean() < 0.002 < np.abs(found - (cleaned / plain)[0, 24:]).mean() / 5


def test_the_default_sizes_are_small_enough():
    parameters = network.initial_parameters(
        DenoiserSettings().size, DenoiserSettings().cell_size, np.random.default_rng(0)
    )
    sizes = {name: values.size for name, values in parameters.items() if name.endswith(".weights")}
    for_each_cell = sum(sizes.pop(f"{name}.weights") for name in ("cell_input", "cell_state", "hidden", "rules"))
    assert sum(values.size for values in parameters.values()) <= 400_000
    assert 125 * sum(sizes.values()) + 250 * 32 * for_each_cell <= 100e6


def test_a_denoiser_learns_and_serves_other_maps_than_its_own(train, tmp_path, noisy):
    sizes = "--set size=16 --set cell_size=16 --set mixtures=24 --set batch_size=6"
    first, second = train(f"denoiser --steps 60 {sizes} --set learning_rate=0.02")
    assert 0.005 < first["gain"] < second["gain"]
    assert tt.CIS(denoise=tmp_path / "run" / "denoiser.safetensors").process(noisy).origin.denoised


def test_the_two_ear_denoiser_learns_to_help_the_worse_ear(train):
    (stage,) = train("two-ear-denoiser --steps 300 --set size=16 --set mixtures=24 --set batch_size=6 --map clinical")
    assert stage["worse_ear_gain"] > 0.002
