"""`relay-K` on any map."""

import os
import subprocess
import sys

import numpy as np
import pytest
from helpers import REFERENCE, random_pattern, tone
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import uniform_filter1d

import tonotope as tt
from tonotope.codecs.container import parse_stream
from tonotope.codecs.registry import codec_names
from tonotope.codecs.superseded.relay.layout import Layout
from tonotope.strategies.loudness import loudness_growth
from tonotope.training.variety import random_map

NAMES = [name for name in codec_names() if name.startswith("relay")]
CLINICAL = tt.load_map("clinical")
CORNERS = [
    CLINICAL.replace(rate_hz=250, maxima=22, level=85),
    CLINICAL.replace(rate_hz=3500, maxima=1, level=45),
    tt.load_map("cis").replace(electrodes=(4, 3, 2, 1), maxima=4, rate_hz=1800, base_level=1e-5),
]
# Summed by power, envelopes are so smooth that a predictor is tempted never to forget.
LOSSY_MAPS = [
    tt.load_map(),
    CLINICAL,
    CLINICAL.replace(rate_hz=1150, maxima=8, envelope="power-sum", electrodes=range(15, 0, -1)),
]


def released_default(map):
    return tt.Chain(format_version=2, map=map, codec="default").pinned().codec


def coded(name, pattern):
    codec = tt.load_codec(name)
    return codec.decode(codec.encode(pattern))


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.sampled_from(NAMES))
@pytest.mark.slow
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


def test_codewords_by_hand():
    # At 1778 frames a second, 16 kbit/s is 18 bits for two frames: 17 for the step, and a flag.
    map = CLINICAL.replace(rate_hz=1800)
    encoder, frames = tt.load_codec("relay-16").for_map(map).encoder(), random_pattern(map, 0).magnitudes
    codewords = [encoder.push(frame) for frame in frames]
    assert [len(codeword) for codeword in codewords[:4]] == [17, 1, 17, 1]
    assert [codeword.any() for codeword in codewords] == (frames.max(axis=1) >= 0).tolist()


@pytest.mark.parametrize("map", [tt.load_map(), CLINICAL, tt.load_map(REFERENCE / "map19.toml"), tt.load_map("cis")])
def test_more_bits_give_a_closer_copy(speech, map):
    pattern = tt.Chain(map=map).transmit(speech).sent
    found = [tt.fidelity(pattern, coded(name, pattern)).measures() for name in NAMES]
    assert (np.diff([measures["pitch_cue"] for measures in found]) > 0).all()
    # At high frame rates, the frames between steps leave an error that more bits do not lower.
    errors_db = np.array([measures["level_error_db"] for measures in found])
    assert ((np.diff(errors_db) < 0) | (errors_db[1:] < 0.3)).all()
    assert tt.fidelity(pattern, coded(released_default(map), pattern)).measures()["pitch_cue"] > 0.8


@pytest.mark.parametrize("map", [CLINICAL, CLINICAL.replace(maxima=13, electrodes=range(22, 9, -1))])
def test_peaks_are_neither_flattened_nor_raised(noisy, map):
    pattern = tt.ACE(map).process(noisy)
    sent, received = (
        uniform_filter1d(loudness_growth(map).envelopes(side.magnitudes) ** 2, 25, axis=0)
        for side in (pattern, coded("relay-16", pattern))
    )
    peaks = sent > np.percentile(sent, 90)
    assert abs(10 * np.log10(received[peaks].sum() / sent[peaks].sum())) < 0.15


@pytest.mark.parametrize("map", [tt.load_map(), CLINICAL])
def test_steady_tones_keep_their_size(map):
    for frequency_hz in (250, 1000, 4000, 7500):
        pattern = tt.ACE(map).process(tone(frequency_hz))
        assert tt.fidelity(pattern, coded(released_default(map), pattern)).measures()[
            "magnitude_ratio"
        ] == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("map", [*LOSSY_MAPS, *(CLINICAL.replace(rate_hz=rate) for rate in (250, 500, 2400))])
def test_it_finds_its_way_back_within_100_ms(speech, map):
    pattern, codec = tt.ACE(map).process(speech), tt.load_codec(released_default(map)).for_map(map)
    expected, span = coded(released_default(map), pattern).magnitudes, round(0.1 * map.frame_rate_hz)
    packets, squares = tt.Sender(codec, 1).push(pattern.magnitudes), []
    for start in range(4 * span, len(packets) - 4 * span, 8 * span):
        for before in ([], [*packets[start - 2 * span : start - span // 4], *[None] * (span // 4)]):
            output = received(codec, [*before, *packets[start : start + 2 * span]])[-span:]
            squares.append(np.mean((np.maximum(output, 0) - np.maximum(expected[start + span :][:span], 0)) ** 2))
    assert np.sqrt(np.mean(squares)) < 0.03


def received(codec, packets):
    return np.concatenate(list(map(tt.Receiver(codec, 1).push, packets)))


DECODE_AN_HOUR = """
import sys, zlib, numpy as np, tonotope as tt
bits, decoder, selection = np.load("bits.npy"), tt.load_codec("relay-16").for_map(tt.load_map("clinical")).decoder(), 0
none_lost = np.zeros(int(sys.argv[2]), bool)
for _ in range(0, 3600 * 1000, len(none_lost)):
    magnitudes = decoder.push_bits(bits, none_lost)
    selection = zlib.crc32(magnitudes >= 0, selection)
np.savez(sys.argv[1], selection=selection, last=magnitudes)
"""


@pytest.mark.slow
def test_a_processor_without_vectors_or_fused_arithmetic_selects_the_very_same_for_an_hour(tmp_path, noisy):
    pattern = tt.ACE(CLINICAL).process(noisy)
    np.save(tmp_path / "bits.npy", parse_stream(tt.load_codec("relay-16").encode(pattern)).bits)
    for name, processor in (("here", {}), ("there", {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""})):
        command = [sys.executable, "-c", DECODE_AN_HOUR, name, str(len(pattern.magnitudes))]
        subprocess.run(command, cwd=tmp_path, env=os.environ | processor, check=True)
    here, there = (np.load(tmp_path / f"{name}.npz") for name in ("here", "there"))
    assert here["selection"] == there["selection"] and (here["last"] >= 0).mean() > 0.4
    np.testing.assert_allclose(here["last"], there["last"], atol=1e-6)


def test_chains_of_format_2_keep_the_default_that_followed_their_map():
    name_for = released_default
    assert name_for(tt.load_map()) == "relay-12"
    # At 1000 frames a second, relay-K has K bits a frame, which must be 3 more than the maxima.
    for maxima, kbps in {9: 12, 10: 16, 13: 16, 14: 20, 17: 20, 18: 24, 22: 24}.items():
        assert name_for(CLINICAL.replace(maxima=maxima)) == f"relay-{kbps}"
    # At 2000, two frames share those bits, and the second takes one.
    for maxima, kbps in {4: 16, 12: 16, 13: 20}.items():
        assert name_for(CLINICAL.replace(maxima=maxima, rate_hz=2000)) == f"relay-{kbps}"
    assert name_for(CLINICAL.replace(electrodes=range(8, 0, -1), maxima=8)) == "relay-16"
    assert name_for(CLINICAL.replace(rate_hz=200)) == name_for(tt.Map(electrodes=(3, 2, 1), maxima=2)) == "dpcm-3"
    with pytest.raises(tt.TonotopeError, match="takes 250 to 3500 frames a second, not 200"):
        tt.load_codec("relay-16").for_map(CLINICAL.replace(rate_hz=200))


def test_five_per_cent_of_packets_lost_cost_little(speech, noisy):
    scorer = tt.VstoiScorer(speech)
    for map in LOSSY_MAPS:
        codec = tt.load_codec(released_default(map)).for_map(map)
        data = codec.encode(tt.ACE(map).process(noisy))
        harmed = np.mean([scorer(codec.decode(data, tt.Link(loss_rate=0.05, seed=seed))) for seed in range(6)])
        assert -0.02 < harmed - scorer(codec.decode(data)) < 0
