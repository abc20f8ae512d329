"""Whatever the link does, a receiver stimulates no more than a loss-free one."""

import numpy as np
import pytest
from helpers import ROOT, tone
from link_bounds import (
    MOST_LEVEL_RATIO,
    frame_by_frame,
    frames_stimulated_in_silence,
    joined_late,
    synthetic_sound,
    tones,
    trial,
    worst_level_ratio,
)

import tonotope as tt
from tonotope.link.levels import level_bytes
from tonotope.link.packet_format import PacketFormat

UNSCALED = tt.Map(level="none")
MAPS = [UNSCALED, tt.load_map("clinical"), *map(tt.load_map, sorted((ROOT / "scene-lists" / "maps").glob("*.toml")))]
ONE_OF_EACH = ["fixed-12", "relay-12", "stream-6", "vq-dae-15"]


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.slow
def test_the_bounds_hold_on_random_sounds_maps_codecs_and_links(seed):
    rng = np.random.default_rng(seed)
    name = ["default", "relay-8", "stream-6", "relay-16", "sq-dae-25"][seed % 5]
    map = UNSCALED if name.startswith(("stream", "sq")) else MAPS[rng.integers(len(MAPS))]
    samples = np.pad(synthetic_sound(["tone", "chord", "vowel", "alert"][seed % 4], rng, 1.6), (0, 3200))
    for way, (ratio, stray) in trial(
        tt.load_codec(name).for_map(map), tt.ACE(map).process(tt.Audio(samples)), rng
    ).items():
        assert ratio <= MOST_LEVEL_RATIO and stray == 0, way


def test_a_decoder_that_one_loss_locks_up_is_held_down_on_every_path():
    codec, pattern = tt.load_codec("relay-12"), tt.ACE(UNSCALED).process(tone(500, 0.025, 3))
    sent, data, lost = pattern.magnitudes, codec.encode(pattern), np.arange(len(pattern.magnitudes)) // 4 == 100
    packets, receiver = tt.Sender(codec).push(sent), tt.Receiver(codec)

    def ratio(received):
        size = len(received)
        return worst_level_ratio(received, codec.decode(data).magnitudes[:size], sent[:size], pattern.frame_rate_hz)

    assert ratio(codec.decoder().push_bits(codec.encoder().push_frames(sent), lost)) > 5
    assert 0.9 < ratio(np.concatenate([receiver.push(packet) for packet in packets[:100] + packets[101:]])) < 1.05
    assert ratio(joined_late(codec, sent, 100)) < 1.05 and ratio(frame_by_frame(codec, sent, lost)) <= 1
    chain = tt.Chain(map=UNSCALED, codec="relay-12", link=tt.Link(loss_rate=0.05))
    assert 0.5 < ratio(chain.transmit(tone(500, 0.025, 3)).received.magnitudes) < 1.05


def test_a_loud_sound_whose_end_fixed_k_has_missed_lingers_no_louder_and_for_under_200_ms():
    loud, weak = tones([400, 900, 1500, 2500], 0.5), 0.03 * tones([1000], 0.5)
    codec, sent = tt.load_codec("fixed-12"), tt.ACE(UNSCALED).process(tt.Audio(np.concatenate([loud, weak]))).magnitudes
    packets, loss_free = tt.Sender(codec).push(sent), joined_late(codec, sent, 0)
    for first_lost in range(109, 115):
        receiver, recovered = tt.Receiver(codec), 4 * (first_lost + 8) + round(0.2 * UNSCALED.frame_rate_hz)
        received = np.concatenate([receiver.push(p) for p in packets[:first_lost] + packets[first_lost + 8 :]])
        assert received.clip(0).sum(axis=1).max() <= loss_free.clip(0).sum(axis=1).max()
        # It may still be making up for what it concealed, which only lowers the same bands.
        late, wanted = received[recovered:], loss_free[recovered : len(received)]
        np.testing.assert_array_equal(late < 0, wanted < 0)
        assert (late <= wanted).all() and np.sqrt(np.mean((late - wanted) ** 2)) <= 0.03


@pytest.mark.parametrize("name", [name for name in ONE_OF_EACH if not name.startswith("fixed")])
def test_concealment_that_outlasts_a_loud_sound_is_made_up_for(name):
    loud, weak = tones([400, 900, 1500, 2500], 0.5), 0.03 * tones([1000], 1.5)
    codec, pattern = tt.load_codec(name), tt.ACE(UNSCALED).process(tt.Audio(np.concatenate([loud, weak])))
    packets, loss_free = tt.Sender(codec).push(pattern.magnitudes), joined_late(codec, pattern.magnitudes, 0)
    for first_lost in range(109, 115):
        receiver = tt.Receiver(codec)
        received = np.concatenate([receiver.push(p) for p in packets[:first_lost] + packets[first_lost + 8 :]])
        sent = pattern.magnitudes[: len(received)]
        assert worst_level_ratio(received, loss_free[: len(sent)], sent, pattern.frame_rate_hz) <= MOST_LEVEL_RATIO


@pytest.mark.parametrize("name", ["relay-12", "stream-6"])
def test_bare_codewords_give_nothing_after_a_loss_and_say_so_once(name, pattern, caplog):
    speech, silence = pattern.magnitudes[500:900], np.full((300, 22), -1, np.float32)
    codec, sent = tt.load_codec(name), np.concatenate([speech, silence, speech])
    harmed, unharmed = (frame_by_frame(codec, sent, np.arange(len(sent)) == lost) for lost in (100, -1))
    np.testing.assert_array_equal(harmed[:100], unharmed[:100])
    assert harmed[100:].max() < 0 < unharmed[100:400].max()
    assert caplog.text.count("use tt.Sender") == 1


@pytest.mark.parametrize("bit_error_rate", [0.02, 0.05, 0.1])
def test_bit_errors_leave_a_minute_of_silence_silent(bit_error_rate):
    codec, pattern = tt.load_codec(), tt.ACE(UNSCALED).process(tt.Audio(np.zeros(16000 * 60)))
    received = codec.decode(codec.encode(pattern), tt.Link(bit_error_rate=bit_error_rate)).magnitudes
    assert frames_stimulated_in_silence(received, pattern.magnitudes, pattern.frame_rate_hz) == 0


@pytest.mark.parametrize("name", ONE_OF_EACH)
@pytest.mark.parametrize("misses", [0, 1, 3])
def test_on_a_noisy_link_not_even_a_packet_with_a_right_check_ends_a_silence_alone(name, misses, pattern):
    codec = tt.load_codec(name)
    loud = tt.Sender(codec).push(np.tile(pattern.magnitudes[pattern.magnitudes.sum(axis=1).argmax()], (400, 1)))
    silent, receiver = tt.Sender(codec).push(np.full((400, 22), -1, np.float32)), tt.Receiver(codec)
    arrivals = [*silent[:50], bytes(len(loud[0])), *silent[50:60], loud[60], *[None] * misses, *silent[61:]]
    received = np.concatenate([receiver.push(packet) for packet in arrivals])
    assert received.shape == (400, 22) and received.max() < 0


def test_level_bytes_by_hand():
    frames = np.full((25, 4), -1, np.float32)
    # Eight frames each: empty, at threshold, and just under 1, which is 60 steps under 32. Then one of 2.1.
    frames[8:16, 0], frames[16:24, :2], frames[24, :3] = 0, 0.499, 0.7
    assert level_bytes(frames).tolist() == [0, 1, 255 - 60, 255 - 60 + 13]
    assert PacketFormat(tt.load_codec("relay-12"), 25).level_count == 4
