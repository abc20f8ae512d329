"""`relay-K` on any map."""

import os
import subprocess
import sys

import numpy as np
import pytest
from helpers import REFERENCE, random_pattern, tone
from hypothesis import given, settings
from hypothesis import strategies as st

import tonotope as tt
from tonotope.codecs.container import parse_stream
from tonotope.codecs.registry import codec_names
from tonotope.codecs.relay.layout import Layout
from tonotope.training.variety import random_map

NAMES = [name for name in codec_names() if name.startswith("relay")]
CLINICAL = tt.load_map("clinical")
CORNERS = [
    CLINICAL.replace(rate_hz=250, maxima=22, level=85),
    CLINICAL.replace(rate_hz=3500, maxima=1, level=45),
    tt.load_map("cis").replace(electrodes=(4, 3, 2, 1), maxima=4, rate_hz=1800, base_level=1e-5),
]


def coded(name, pattern):
    codec = tt.load_codec(name)
    return codec.decode(codec.encode(pattern))


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.sampled_from(NAMES))
def test_it_keeps_every_promise_on_random_maps(seed, name):
    tt.check_codec(tt.load_codec(name).for_map(random_map(np.random.default_rng(seed))))


@pytest.mark.parametrize("map", CORNERS)
def test_and_in_the_corners_of_its_range(map):
    for name in (NAMES[0], NAMES[-1]):
        tt.check_codec(tt.load_codec(name).for_map(map))


@pytest.mark.parametrize("name", NAMES)
def test_no_frame_rate_takes_more_than_its_bits_or_a_devices_means(name):
    codec, kbps = tt.load_codec(name), int(name.rpartition("-")[2])
    for hop in range(5, 65):
        map = CLINICAL.replace(rate_hz=16000 / hop + 1e-6)
        layout, costs = Layout(map, kbps), codec.for_map(map).costs()
        assert kbps - map.frame_rate_hz / 1000 < layout.bit_count(0, 600) / (600 * hop / 16) <= kbps
        assert sum(stage.bits for stage in layout.stages) == layout.step_bits >= 2
        assert costs["weights"] <= 100_000 and costs["decoder_multiply_adds"] * map.frame_rate_hz <= 60e6


def test_words_by_hand():
    # At 1778 frames a second, 16 kbit/s is 18 bits for two frames: 17 for the step, and a flag.
    map = CLINICAL.replace(rate_hz=1800)
    encoder, frames = tt.load_codec("relay-16").for_map(map).encoder(), random_pattern(map, 0).magnitudes
    words = [encoder.push(frame) for frame in frames]
    assert [len(word) for word in words[:4]] == [17, 1, 17, 1]
    assert [word.any() for word in words] == (frames.max(axis=1) >= 0).tolist()


@pytest.mark.parametrize("map", [tt.load_map(), CLINICAL, tt.load_map(REFERENCE / "map19.toml"), tt.load_map("cis")])
def test_more_bits_give_a_closer_copy(speech, map):
    pattern = tt.Chain(map=map).transmit(speech).sent
    found = [tt.fidelity(pattern, coded(name, pattern)).measures() for name in NAMES]
    assert (np.diff([measures["pitch_cue"] for measures in found]) > 0).all()
    # At high frame rates, the frames between steps leave an error that more bits do not lower.
    errors_db = np.array([measures["level_error_db"] for measures in found])
    assert ((np.diff(errors_db) < 0) | (errors_db[1:] < 0.3)).all()
    assert tt.fidelity(pattern, coded("default", pattern)).measures()["pitch_cue"] > 0.8


@pytest.mark.parametrize("map", [tt.load_map(), CLINICAL])
def test_steady_tones_keep_their_size(map):
    for frequency_hz in (250, 1000, 4000, 7500):
        pattern = tt.ACE(map).process(tone(frequency_hz))
        assert tt.fidelity(pattern, coded("default", pattern)).measures()["magnitude_ratio"] == pytest.approx(
            1, abs=0.15
        )


@pytest.mark.parametrize("map", [tt.load_map(), *(CLINICAL.replace(rate_hz=rate) for rate in (250, 500, 1000, 2400))])
def test_it_finds_its_way_back_within_100_ms(speech, map):
    pattern, codec = tt.ACE(map).process(speech), tt.load_codec().for_map(map)
    encoder, expected, span = codec.encoder(), coded("default", pattern).magnitudes, round(0.1 * map.frame_rate_hz)
    words, squares = [encoder.push(frame) for frame in pattern.magnitudes], []
    for start in range(4 * span, len(words) - 4 * span, 8 * span):
        for before in ([], [*words[start - 2 * span : start - span // 4], *[None] * (span // 4)]):
            output = list(map_frames(codec.decoder(), [*before, *words[start : start + 2 * span]]))[-span:]
            squares.append(np.mean((np.maximum(output, 0) - np.maximum(expected[start + span :][:span], 0)) ** 2))
    assert np.sqrt(np.mean(squares)) < 0.03


def map_frames(decoder, words):
    return (decoder.push(word) for word in words)


def test_a_processor_without_vectors_or_fused_arithmetic_selects_the_very_same(tmp_path, noisy):
    pattern = tt.ACE(CLINICAL).process(tt.Audio(np.tile(noisy.samples, 4)))
    (tmp_path / "a.tnt").write_bytes(tt.load_codec().encode(pattern))
    program = "import tonotope as tt; tt.read_pattern('a.tnt').save('a.npz')"
    generic = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=generic, check=True)
    here, there = (tt.read_pattern(tmp_path / name).magnitudes for name in ("a.tnt", "a.npz"))
    np.testing.assert_array_equal(here >= 0, there >= 0)
    np.testing.assert_allclose(here, there, atol=1e-6)


def test_the_default_follows_the_map(speech, caplog):
    def name_for(map):
        return parse_stream(tt.load_codec().encode(tt.Chain(map=map).transmit(speech).sent)).header.codec

    sparse, dense = name_for(tt.load_map()), name_for(CLINICAL)
    assert NAMES.index(sparse) < NAMES.index(dense) and tt.load_codec().name == sparse
    assert name_for(CLINICAL.replace(level="none")) == name_for(CLINICAL.replace(level=50)) == dense
    assert name_for(CLINICAL.replace(rate_hz=200)) == name_for(tt.Map(electrodes=(3, 2, 1), maxima=2)) == "dpcm-3"
    with pytest.raises(tt.TonotopeError, match="takes 250 to 3500 frames a second, not 200"):
        tt.load_codec(dense).for_map(CLINICAL.replace(rate_hz=200))


def test_training_learns_and_its_twin_equals_the_kernels(speech):
    from tonotope.codecs.relay import network
    from tonotope.codecs.relay.codec import padded_table
    from tonotope.training.relay import links, loss, trainer
    from tonotope.training.relay.settings import RelaySettings

    rng, codec = np.random.default_rng(0), tt.load_codec("relay-12")
    examples = [(map, tt.ACE(map).process(speech).magnitudes) for map in (tt.load_map(), CORNERS[0], CORNERS[1])]

    def draw(is_deep):
        map, magnitudes = examples[1 if is_deep else rng.choice([0, 2])]
        return Layout(map, 24), magnitudes[len(magnitudes) // 3 :]

    running = links.Links(draw, codec.encoder_costs, codec.weights, links.DEEP_IMPAIRED)
    setup = running.renew()
    tape, _ = running.run(network.specialise(codec.weights, setup.traits), padded_table(codec.weights["table"]), rng)
    found = np.asarray(loss.decoder_step(codec.weights, setup, tape, links.DEEP_IMPAIRED)[1])[: links.LINKS]
    expected, limits = tape.senders_estimate[: links.LINKS], setup.limits[: links.LINKS, :, None, None]
    unclipped = (
        (expected > limits[:, 0] - 0.5) & (expected < limits[:, 1] + 0.4) & (tape.words[: links.LINKS, :, :1] > 0)
    )
    assert unclipped.mean() > 0.5
    np.testing.assert_allclose(found[unclipped], expected[unclipped], atol=1e-4)

    learner, advance = trainer.fit(
        RelaySettings(steps=60),
        trainer.initial_parameters(rng),
        lambda: examples[rng.integers(3)],
        rng,
        links.DEEP_IMPAIRED,
    )
    losses = []
    for step in range(60):
        learner, value = advance(learner, step, rng)
        losses.append(float(value))
    assert np.mean(losses[-10:]) < np.mean(losses[:10]) - 0.3
