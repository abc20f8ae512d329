"""`fixed-K`: its promises, its recovery, and its agreement with the specification."""

import json
import math
import os
import subprocess
import sys

import numpy as np
import pytest
from fixed_reference import CEILINGS, ReferenceDecoder, read_csv
from helpers import REFERENCE, ROOT, cli, refusal, tone
from hypothesis import given, settings
from hypothesis import strategies as st
from link_bounds import synthetic_sound, tones, worst_level_ratio

import tonotope as tt
from tonotope.codecs.container import parse_stream
from tonotope.codecs.fixed.codec import FixedCodec
from tonotope.codecs.fixed.layout import FORMS, MODES, Layout
from tonotope.codecs.fixed.link_costs import frames_in_4_ms
from tonotope.codecs.fixed.output import GAIN_SAMPLES
from tonotope.codecs.fixed.workload import workload
from tonotope.codecs.registry import codec_names
from tonotope.models.model import Model
from tonotope.training.variety import random_map

NAMES = [name for name in codec_names() if name.startswith("fixed")]
CLINICAL = tt.load_map("clinical")
LISTENERS = [tt.load_map(path) for path in sorted((ROOT / "scene-lists" / "maps").glob("*.toml"))]
CORNERS = [
    CLINICAL.replace(rate_hz=250, maxima=22, level=85),
    CLINICAL.replace(rate_hz=3500, maxima=1, level=45),
    tt.load_map("cis").replace(electrodes=(4, 3, 2, 1), maxima=4, rate_hz=1800, base_level=1e-5),
]


def coded(name, pattern, packet_frames=4):
    codec = tt.load_codec(name).for_map(pattern.map).for_packets(packet_frames)
    return codec.decode(codec.encode(pattern))


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.sampled_from(NAMES))
def test_it_keeps_every_promise_on_random_maps(seed, name):
    tt.check_codec(tt.load_codec(name).for_map(random_map(np.random.default_rng(seed))))


@pytest.mark.parametrize("map", CORNERS)
def test_and_in_the_corners_of_its_range(map):
    for name in (NAMES[0], NAMES[-1]):
        tt.check_codec(tt.load_codec(name).for_map(map))


@pytest.mark.parametrize("map", [CLINICAL, *LISTENERS])
def test_the_default_keeps_within_16_kbps_in_packets_and_20_frame_by_frame(map):
    for size, most_kbps in ((frames_in_4_ms(map), 16), (1, 20)):
        bits = tt.load_codec().for_map(map).for_packets(size).bit_count(0, 12 * size)
        assert bits * 16 <= most_kbps * 12 * size * map.hop_samples


def test_blocks_by_hand():
    def block(rate_hz, kbps, packet_frames):
        layout = Layout(CLINICAL.replace(rate_hz=rate_hz), kbps, packet_frames)
        return layout.block_frames, layout.knot_frames, layout.block_bits

    assert block(1000, 16, 1) == block(1000, 16, 7) == (1, [0], 16)
    assert block(1000, 16, 4) == block(1000, 16, 8) == (4, [0, 1, 2, 3], 64)
    # 132 bits are as many as 22 bands can use in one block.
    assert block(720, 24, 4) == (2, [0, 1], 68)
    # Eight bands cannot use all the bits in any block, but pairs of frames use more than single ones.
    assert Layout(tt.load_map("cis"), 24, 4).block_bits == 54
    assert block(1800, 16, 7) == (7, [1, 3, 5, 6], 63)
    # Two frames of 11 bits, of which the held one takes one
    assert block(1800, 20, 1) == (1, [0], 21)


@pytest.mark.parametrize("band_count", [4, 13, 22])
def test_no_link_takes_too_much_work_or_too_long_to_recover(band_count):
    for hop in range(5, 65):
        map = CLINICAL.replace(rate_hz=16000 / hop + 1e-6, electrodes=tuple(range(band_count, 0, -1)), maxima=4)
        for layout in (Layout(map, kbps, frames) for kbps in (8, 24) for frames in range(1, 15)):
            work = workload(layout)
            assert (work.encoder_multiply_adds + work.decoder_multiply_adds) * 16000 / layout.block_samples < 60e6
            assert layout.recovery_samples + GAIN_SAMPLES < 3200 and layout.lags
            assert all(0 <= bits <= layout.mode.shape_bits + 1 for form in FORMS for bits in layout.step_bits(form))


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from(NAMES), st.integers(1, 8))
def test_whatever_came_before_the_output_is_right_after_200_ms(seed, name, packet_frames):
    rng = np.random.default_rng(seed)
    map, kind = random_map(rng), ["tone", "chord", "vowel", "alert"][seed % 4]
    codec = tt.load_codec(name).for_map(map).for_packets(packet_frames)
    sent = tt.Chain(map=map).transmit(tt.Audio(synthetic_sound(kind, rng, 0.75))).sent.magnitudes
    size = codec.packet_frames
    faulty = size * int(rng.uniform(0.05, 0.35) * map.frame_rate_hz / size)
    bits = codec.encoder().push_frames(sent)
    harmed, lost = bits.copy(), np.zeros(len(sent), bool)
    harmed[: codec.bit_count(0, faulty)] = rng.integers(0, 2, codec.bit_count(0, faulty))
    lost[:faulty] = np.repeat(rng.random(faulty // size) < rng.choice([0, 0.05, 0.5, 1]), size)
    expected, found = (codec.decoder().push_bits(*link) for link in ((bits, np.zeros_like(lost)), (harmed, lost)))
    settled = faulty + math.ceil(0.2 * map.frame_rate_hz)
    expected, found = expected[settled:], found[settled:]
    # Only making up for concealment may go on, and that only lowers magnitudes.
    np.testing.assert_array_equal(found >= 0, expected >= 0)
    assert (found <= expected).all() and np.sqrt(np.mean((found - expected) ** 2)) < 0.03
    assert lost.any() or (found == expected).all()


@pytest.mark.parametrize("packet_frames", [1, 4])
@pytest.mark.parametrize("gap_ms", [4, 20, 36])
def test_a_gap_across_a_fall_of_30_db_is_made_up_for(packet_frames, gap_ms):
    codec = tt.load_codec().for_map(CLINICAL).for_packets(packet_frames)
    samples = np.concatenate([0.3 * tones([500, 1260, 3000], 0.4), 0.01 * tones([1000], 1.3)])
    sent = tt.ACE(CLINICAL, level="none").process(tt.Audio(samples)).magnitudes
    bits, lost = codec.encoder().push_frames(sent), np.zeros(len(sent), bool)
    loss_free = codec.decoder().push_bits(bits, lost)
    lost[404 : 404 + gap_ms] = True
    assert 0.5 < worst_level_ratio(codec.decoder().push_bits(bits, lost), loss_free, sent, 1000) <= 1.15


def test_a_newcomer_finds_the_steps_of_held_frames(speech):
    fast = CLINICAL.replace(rate_hz=3200)
    codec, sent = tt.load_codec().for_map(fast), tt.ACE(fast).process(speech).magnitudes[3000:4200]
    encoder = codec.encoder()
    codewords = [encoder.push(frame) for frame in sent]
    assert [len(codeword) for codeword in codewords[:5]] == [21, 1, 1, 1, 21]
    outputs = [list(map(codec.decoder().push, codewords[first:]))[-400:] for first in (0, 1, 2)]
    np.testing.assert_array_equal(outputs[1:], outputs[:1] * 2)


@pytest.mark.parametrize("map", [tt.load_map(), CLINICAL, tt.load_map(REFERENCE / "map19.toml"), tt.load_map("cis")])
def test_more_bits_and_larger_packets_give_a_closer_copy(speech, map):
    pattern = tt.Chain(map=map).transmit(speech).sent

    links = [("fixed-8", 1), ("fixed-8", 4), ("fixed-12", 4), ("fixed-24", 4)]
    found = [tt.fidelity(pattern, coded(name, pattern, size)).measures() for name, size in links]
    assert np.all(np.diff([one["magnitude_error"] for one in found]) < 0)
    assert np.all(np.diff([one["pitch_cue"] for one in found[1:]]) > 0)


@pytest.mark.parametrize("map", [tt.load_map(), CLINICAL, *LISTENERS])
def test_steady_tones_keep_their_size(map):
    for frequency_hz in (250, 1000, 4000, 7500):
        pattern = tt.ACE(map).process(tone(frequency_hz))
        for size in (1, frames_in_4_ms(map)):
            ratio = tt.fidelity(pattern, coded("default", pattern, size)).measures()["magnitude_ratio"]
            assert ratio == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("packet_frames", [1, 4])
@pytest.mark.parametrize("map", [tt.load_map(), CLINICAL])
def test_a_sound_that_barely_reaches_the_threshold_is_made_no_stronger(speech, map, packet_frames):
    patterns = (tt.ACE(map, input_gain_db=gain_db).process(speech) for gain_db in np.arange(-20, -60, -0.5))
    found = [tt.fidelity(one, coded("default", one, packet_frames)) for one in patterns if one.magnitudes.max() > 0]
    assert min(one.uncoded_sum for one in found) < 2
    assert max(one.coded_sum / one.uncoded_sum for one in found) <= 1.15


@pytest.mark.parametrize("packet_frames", [1, 3, 4, 7])
def test_exactly_the_empty_frames_stay_empty(speech, packet_frames):
    pattern = tt.ACE(CLINICAL.replace(rate_hz=1800)).process(speech)
    is_empty = np.random.default_rng(0).random(len(pattern.magnitudes)) < 0.1
    sent = pattern.with_magnitudes(np.where(is_empty[:, None], -1, pattern.magnitudes))
    received = coded("fixed-20", sent, packet_frames).magnitudes
    is_strong = sent.magnitudes.max(axis=1) > 0.3
    # A held frame has nothing to repeat after an empty one.
    is_strong[1:] &= ~is_empty[:-1]
    assert received[is_empty].max() < 0 and (received[is_strong].max(axis=1) >= 0).mean() > 0.98


@pytest.mark.parametrize("packet_frames", [1, 4, 6])
def test_packets_files_and_chains_give_the_same_frames_however_they_are_pushed(speech, packet_frames):
    transmission = tt.Chain(codec="default", link=tt.Link(packet_frames=packet_frames)).transmit(speech)
    sent, expected = transmission.sent.magnitudes, transmission.received.magnitudes
    np.testing.assert_array_equal(tt.load_codec().decode(transmission.stream).magnitudes, expected)
    whole = len(sent) // packet_frames * packet_frames
    for size in (packet_frames, 5):
        sender, receiver = tt.Sender(tt.load_codec(), packet_frames), tt.Receiver(tt.load_codec(), packet_frames)
        packets = [packet for first in range(0, len(sent), size) for packet in sender.push(sent[first : first + size])]
        np.testing.assert_array_equal(np.concatenate(list(map(receiver.push, packets))), expected[:whole])
    with pytest.raises(tt.TonotopeError):
        tt.Sender(tt.load_codec(), packet_frames).push(np.full((packet_frames, 22), np.nan, np.float32))


def test_a_stream_is_lost_in_the_blocks_that_it_was_coded_in(pattern):
    for packet_frames in (1, 2, 3, 4):
        codec = tt.load_codec("fixed-16").for_packets(packet_frames)
        data = codec.encode(pattern)
        harmed = tt.load_codec().decode(data, tt.Link(loss_rate=0.01, seed=1)).magnitudes
        assert 0.3 < (harmed == codec.decode(data).magnitudes).all(axis=1).mean() < 1
    with pytest.raises(tt.TonotopeError, match="coded 4 at a time"):
        codec.decode(data, tt.Link(loss_rate=0.1, packet_frames=2))
    with pytest.raises(tt.TonotopeError, match=r"tt\.Sender"):
        codec.encoder().push(pattern.magnitudes[0])


def test_five_per_cent_of_packets_lost_cost_little(speech, noisy):
    scorer = tt.VstoiScorer(speech)
    for map in (tt.load_map(), CLINICAL):
        codec = tt.load_codec().for_map(map).for_packets(4)
        data = codec.encode(tt.ACE(map).process(noisy))
        harmed = np.mean([scorer(codec.decode(data, tt.Link(loss_rate=0.05, seed=seed))) for seed in range(6)])
        assert -0.02 < harmed - scorer(codec.decode(data)) < 0


def test_a_strategy_that_needs_more_than_magnitudes_is_refused():
    for name in ("default", "fixed-16", "relay-16", "dpcm-2", "stream-6"):
        with pytest.raises(tt.TonotopeError, match=f"the codec {name} cannot carry"):
            tt.load_codec(name).for_map(tt.load_map("specres"))


def test_the_default_follows_the_map_and_the_packet():
    def names(map, *sizes):
        return [tt.load_codec().for_map(map).for_packets(size).name for size in sizes]

    assert tt.load_codec().name == "fixed-15" and tt.Chain(codec="default").pinned().codec == "fixed-12"
    assert names(tt.load_map(), 1, 2, 3, 4, 7) == ["fixed-15", "fixed-15", "fixed-15", "fixed-12", "fixed-15"]
    assert names(CLINICAL, 1, 4) == ["fixed-20", "fixed-16"]
    assert names(CLINICAL.replace(maxima=13), 4) + names(CLINICAL.replace(maxima=18), 4) == ["fixed-20", "fixed-24"]
    assert names(CLINICAL.replace(rate_hz=1800), 1, 4, 7) == ["fixed-20", "fixed-20", "fixed-16"]
    assert names(CLINICAL.replace(rate_hz=200), 4) == ["dpcm-3"]
    with pytest.raises(tt.TonotopeError, match="takes 250 to 3500 frames a second, not 200"):
        tt.load_codec("fixed-16").for_map(CLINICAL.replace(rate_hz=200))


@pytest.mark.parametrize(("change", "cause"), [(0.5, "whole numbers"), (30_000, "overflow")])
def test_tables_that_an_integer_decoder_cannot_run_are_refused(change, cause):
    model = tt.load_codec("fixed-12").model
    with pytest.raises(tt.TonotopeError, match=cause):
        FixedCodec(Model(model.card, model.weights | {"4.taps": 0 * model.weights["4.taps"] + change}))


@pytest.mark.slow
def test_a_decoder_from_the_specification_gives_the_test_vectors(tmp_path):
    cli("codecs", "--test-vectors", tmp_path)
    np.testing.assert_array_equal(read_csv(tmp_path / "tables" / "ceiling.csv").ravel(), CEILINGS)
    modes, kinds = set(), set()
    for link in tmp_path.glob("*/link.json"):
        decoder, lines = ReferenceDecoder(link.parent), (link.parent / "packets.txt").read_text().split()
        frames = [frame for number, line in enumerate(lines) for frame in decoder.packet(number, line)]
        np.testing.assert_array_equal(frames, read_csv(link.parent / "frames.csv"), link.parent.name)
        assert "lost" in lines and np.max(frames) > 2000
        modes, kinds = modes | {decoder.mode}, kinds | set(decoder.link["kinds"])
    assert modes == {1, 2, 3, 4} and kinds == set(range(5))


DECODE = "import sys, tonotope as tt; tt.load_codec().decode(open('a.tnt', 'rb').read()).save('there.npz')"


@pytest.mark.slow
def test_a_processor_without_vectors_gives_the_very_same_magnitudes(tmp_path, noisy):
    data = tt.Chain(map=CLINICAL, codec="default").transmit(noisy).stream
    (tmp_path / "a.tnt").write_bytes(data)
    processor = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, "-c", DECODE], cwd=tmp_path, env=os.environ | processor, check=True)
    assert parse_stream(data).header.packet_frames == 4
    there = tt.read_pattern(tmp_path / "there.npz").magnitudes
    np.testing.assert_array_equal(there, tt.load_codec().decode(data).magnitudes)


def test_the_costs_of_a_map(tmp_path):
    single, _, usual, _ = json.loads(cli("codecs", "--map", "clinical", "--json").out)
    assert (single["added_delay_ms"], single["payload_kbps"], single["on_air_kbps"]) == (0, 20, 48)
    assert (usual["added_delay_ms"], usual["payload_kbps"], usual["on_air_kbps"]) == (3, 16, 22)
    for row in (single, usual):
        assert row["encoder_multiply_adds_per_s"] + row["decoder_multiply_adds_per_s"] < 60e6
        assert row["decoder_table_bytes"] + row["decoder_state_bytes"] < 128_000
    assert "on the air (kbit/s)" in cli("codecs", "--map", "research").out
    (tmp_path / "slow.toml").write_text("rate_hz = 200")
    assert "250 to 3500 frames" in refusal("codecs", "--map", tmp_path / "slow.toml")


@pytest.mark.training
def test_training_learns(train, tmp_path, pattern):
    from tonotope.training.fixed.twin import initial_parameters, integer_tables

    def error(codec):
        codec = codec.for_packets(4)
        return tt.fidelity(pattern, codec.decode(codec.encode(pattern))).measures()["magnitude_error"]

    train("fixed-12 --steps 100 --set mixtures=4 --set links=4")
    trained = tt.load_codec(tmp_path / "run" / "fixed-12.safetensors")
    first = integer_tables(initial_parameters(MODES[-1], np.random.default_rng(0)))
    weights = trained.model.weights | {f"4.{name}": table.astype(np.float32) for name, table in first.items()}
    assert error(trained) < 0.9 * error(FixedCodec(Model(trained.model.card, weights)))
    tt.check_codec(trained)
