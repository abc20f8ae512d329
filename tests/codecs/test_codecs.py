import numpy as np
import pytest
from helpers import REFERENCE, ROOT, fitted_maps, random_pattern
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import tonotope as tt
from tonotope.codecs.container import parse_stream
from tonotope.codecs.quantisers import ScalarQuantiser
from tonotope.codecs.registry import codec_for_stream, codec_names, describe_codecs
from tonotope.codecs.superseded.stream.codec import StreamCodec
from tonotope.models.model import Model

STREAM_CODECS = [name for name in codec_names() if name.startswith("stream")]
ONE_OF_EACH = ["default", "stream-6", "vq-dae-15", "msq-dae-25", "dpcm-2"]


@pytest.mark.parametrize("name", codec_names())
@pytest.mark.slow
def test_every_shipped_codec_keeps_its_promises(name, pattern):
    codec = tt.load_codec(name)
    tt.check_codec(codec)
    data = codec.encode(pattern)
    bits, frames = parse_stream(data).header.bit_count, len(pattern.magnitudes)
    number = int(name.rpartition("-")[2])
    usual = int(number * 1.125) if name.startswith(("relay", "fixed")) else number
    # A codeword of fixed-K has at least 10 bits, and 16.875 bits round up.
    assert name.startswith("dpcm") or bits == frames * {"fixed-8": 10, "fixed-15": 17}.get(name, usual)
    assert len(data) - bits / 8 < 800
    assert codec_for_stream(data).decode(data).origin == pattern.origin


@pytest.mark.parametrize(("name", "least"), [("default", -0.02), ("vq-dae-15", -0.05), ("dpcm-2", -0.01)])
def test_coding_keeps_speech_intelligible(speech, pattern, name, least):
    codec, scorer = tt.load_codec(name), tt.VstoiScorer(speech)
    assert scorer(codec.decode(codec.encode(pattern))) - scorer(pattern) > least


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_every_prefix_of_the_audio_gives_a_prefix_of_bits_and_output(noisy, name):
    ace, codec, samples = tt.ACE(tt.Map(level="none")), tt.load_codec(name), noisy.samples[6000:7800]
    whole = codec.encode(ace.process(tt.Audio(samples)))
    for frames in range(1, 100):
        part = codec.encode(ace.process(tt.Audio(samples[: 18 * frames])))
        np.testing.assert_array_equal(bits := parse_stream(part).bits, parse_stream(whole).bits[: len(bits)])
        np.testing.assert_array_equal(codec.decode(part).magnitudes, codec.decode(whole).magnitudes[:frames])


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_live_objects_give_exactly_what_the_file_does(noisy, name):
    pattern, codec = tt.ACE().process(tt.Audio(np.tile(noisy.samples, 2)[:80000])), tt.load_codec(name)
    encoder, decoder, data = codec.encoder(), codec.decoder(), codec.encode(pattern)
    codewords = [encoder.push(frame) for frame in pattern.magnitudes]
    np.testing.assert_array_equal(np.concatenate(codewords), parse_stream(data).bits)
    np.testing.assert_array_equal([decoder.push(codeword) for codeword in codewords], codec.decode(data).magnitudes)


def test_the_autoencoder_is_the_papers_network(pattern):
    codec = tt.load_codec("vq-dae-15")
    weights = codec.model.weights
    assert [weights[f"layer{index}.weights"].shape[0] for index in range(6)] == [22, 30, 14, 5, 14, 30]
    values = np.maximum(pattern.magnitudes[::20], codec.model.card.architecture["off_input"])
    for index in range(6):
        values = values @ weights[f"layer{index}.weights"] + weights[f"layer{index}.bias"]
        if index == 2:
            values = weights["codebook"][[np.square(weights["codebook"] - row).sum(axis=1).argmin() for row in values]]
        elif index < 5:
            values = values * expit(values)
    decoded = codec.decode(codec.encode(pattern)).magnitudes[::20]
    np.testing.assert_allclose(decoded[decoded >= 0], np.minimum(values, 1)[decoded >= 0], atol=1e-4)


def test_scalar_codewords_by_hand():
    quantiser = ScalarQuantiser(np.float32([[0, 1, 2, 3], [0, 10, 20, 30]]))
    assert quantiser.indices(np.float32([[2.4, 6], [-5, 99]])).tolist() == [0b1001, 0b0011]
    assert quantiser.latents(np.array([0b1001])).tolist() == [[2, 10]]


@given(fitted_maps(), st.sampled_from(["dpcm-2", "dpcm-3"]))
def test_dpcm_takes_any_map_and_keeps_the_selection(map, name):
    pattern, codec = random_pattern(map, 0, frames=300), tt.load_codec(name)
    np.testing.assert_array_equal(codec.decode(codec.encode(pattern)).magnitudes >= 0, pattern.magnitudes >= 0)


@pytest.mark.parametrize("kind", [tt.CIS, tt.CISE, tt.CISF])
def test_cis_goes_through_dpcm(speech, kind):
    pattern, codec = kind().process(speech), tt.load_codec("dpcm-3")
    tt.check_codec(codec.for_map(pattern.map))
    assert tt.vstoi(speech, codec.decode(codec.encode(pattern))) > tt.vstoi(speech, pattern) - 0.02


@pytest.mark.parametrize("name", ["stream-6", "vq-dae-15"])
def test_a_codec_for_one_map_refuses_another_analysis_or_front_end_but_not_another_fitting(speech, name):
    codec = tt.load_codec(name)
    for map, cause in (
        (tt.load_map(REFERENCE / "map19.toml"), "number of bands = 22.*19"),
        (tt.Map(agc=True), "agc = False"),
        (tt.Map(level=65, gain_db=36), "gain_db = 0"),
        (tt.Map(level=65), "level = peak"),
        (tt.Map(input_gain_db=20), "input_gain_db = 0"),
    ):
        with pytest.raises(tt.TonotopeError, match=f"{cause}.*default"):
            codec.encode(tt.ACE(map).process(speech))
    other = tt.Map(rate_hz=889, level="none", threshold_levels=90, comfort_levels=200, electrodes=range(1, 23))
    assert codec.decode(codec.encode(tt.ACE(other).process(speech))).map == other


def test_a_stream_or_chain_that_exists_already_may_have_any_front_end(speech):
    chain = tt.Chain(format_version=1, map=tt.Map(agc=True), codec="default")
    transmission = chain.transmit(speech)
    assert parse_stream(transmission.stream).header.codec == "stream-6"
    decoded = tt.load_codec("default").decode(transmission.stream)
    np.testing.assert_array_equal(decoded.magnitudes, transmission.received.magnitudes)


@pytest.mark.parametrize(
    ("name", "of_encoder", "of_decoder"), [("stream-6", "costs", "carry"), ("sq-dae-10", "layer1.weights", "levels")]
)
def test_another_encoder_keeps_streams_readable_and_another_decoder_or_map_does_not(name, of_encoder, of_decoder):
    codec = tt.load_codec(name)
    model, stored = codec.model, (ROOT / "tests" / "data" / "stored" / f"{name}.tnt").read_bytes()
    tuned, broken = (
        type(codec)(Model(model.card, model.weights | {key: model.weights[key] * 1.001}))
        for key in (of_encoder, of_decoder)
    )
    remapped = type(codec)(Model(model.card.model_copy(update={"map": codec.map.replace(q=25)}), model.weights))
    pattern = tuned.decode(stored)
    np.testing.assert_array_equal(pattern.magnitudes, codec.decode(stored).magnitudes)
    assert tuned.weights_hash != codec.weights_hash and codec_for_stream(tuned.encode(pattern)).name == name
    assert len({codec.identity, broken.identity, remapped.identity}) == 3


def test_a_stream_needs_its_own_weights(tmp_path, pattern):
    model = tt.load_codec("stream-6").model
    Model(model.card, model.weights | {"carry": model.weights["carry"] * 0.99}).save(tmp_path / "mine.safetensors")
    data = tt.load_codec(tmp_path / "mine.safetensors").encode(pattern)
    for decode in (tt.load_codec("stream-6").decode, tt.load_codec().decode, codec_for_stream):
        with pytest.raises(tt.TonotopeError, match=r"weights.*--codec"):
            decode(data)


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_live_objects_refuse_bad_input(name):
    codec = tt.load_codec(name)
    for frame in ([0.5] * 22, [np.nan] * 22, [-1] * 21):
        with pytest.raises(tt.TonotopeError):
            codec.encoder().push(frame)
    for codeword in ([2] * 7, [], [0] * 999):
        with pytest.raises(tt.TonotopeError):
            codec.decoder().push(codeword)


def test_a_lossy_link_refuses_a_codec_that_would_not_survive(pattern):
    codec = tt.load_codec("dpcm-2")
    with pytest.raises(tt.TonotopeError, match="dpcm-2 does not survive"):
        codec.decode(codec.encode(pattern), tt.Link(loss_rate=0.05))


@pytest.mark.parametrize("name", STREAM_CODECS)
@pytest.mark.slow
def test_stream_codecs_fit_a_device_and_find_their_way_back(name, pattern):
    codec = tt.load_codec(name)
    assert max(codec.costs()["weights"], codec.costs()["decoder_multiply_adds"]) <= 64_000
    expected = np.maximum(codec.decode(codec.encode(pattern)).magnitudes, 0)
    packets = tt.Sender(codec, 1).push(pattern.magnitudes)
    for start in range(400, len(packets) - 400, 300):
        # A decoder starts afresh after 40 ms, so only a shorter gap leaves it with a wrong state to recover from.
        for before in ([], *([*packets[: start - gap], *[None] * gap] for gap in (8, 30))):
            received = [*before, *packets[start : start + 178]]
            output = np.maximum(np.concatenate(list(map(tt.Receiver(codec, 1).push, received)))[-89:], 0)
            assert np.sqrt(np.mean((output - expected[start + 89 : start + 178]) ** 2)) < 0.03


def stream_codec_with(**weights):
    model = tt.load_codec("stream-6").model
    return StreamCodec(Model(model.card, model.weights | weights))


def test_trying_codewords_on_the_decoder_keeps_more_of_the_selection(pattern):
    costs, overlaps = tt.load_codec("stream-6").search.costs, []
    for variant in (costs, costs._replace(trial_price=0, trial_drive_weight=0)):
        codec = stream_codec_with(costs=np.float32(variant))
        coded, uncoded = codec.decode(codec.encode(pattern)).magnitudes >= 0, pattern.magnitudes >= 0
        overlaps.append(2 * (coded & uncoded).sum() / (coded.sum() + uncoded.sum()))
    assert overlaps[0] > overlaps[1] + 0.01


@pytest.mark.parametrize("bits", [2, 3, 5])
def test_the_empty_codeword_stands_for_empty_frames_alone_however_few_the_codewords(pattern, bits):
    codec = stream_codec_with(codebook=tt.load_codec("stream-6").model.weights["codebook"][: 2**bits + 1])
    magnitudes = np.where(np.arange(len(pattern.magnitudes))[:, None] % 100 < 9, np.float32(-1), pattern.magnitudes)
    codewords = codec.encoder().indices(magnitudes)
    np.testing.assert_array_equal(codewords == 0, magnitudes.max(axis=1) < 0)
    assert codewords.max() == 2**bits - 1


def test_the_list_marks_the_default():
    (row,) = (row for row in describe_codecs() if row["name"] == tt.load_codec().for_packets(4).name)
    assert row["is_default"] and not row["is_superseded"]


class Wrapped:
    """A user's codec, in which each subclass below breaks one promise."""

    def __init__(self):
        self.inner = tt.load_codec("sq-dae-25")
        self.encode, self.decode, self.encoder = self.inner.encode, self.decode_file, self.inner.encoder

    def change(self, frames):
        return frames

    def decode_file(self, data):
        decoded = self.inner.decode(data)
        return decoded.with_magnitudes(self.change(decoded.magnitudes))

    def decoder(self):
        return self

    def push(self, codeword):
        return self.change(self.inner.decoder().push(codeword)[None])[0]


class LooksAhead(Wrapped):
    def change(self, frames):
        return np.vstack([frames[1:], frames[-1:]])


class DiffersLive(Wrapped):
    def push(self, codeword):
        return 0.5 * super().push(codeword)


class Buzzes(Wrapped):
    def change(self, frames):
        return np.where((frames.max(axis=1, keepdims=True) < 0) & (np.arange(22) == 0), 0.1, frames)


class TooLoud(Wrapped):
    def change(self, frames):
        return frames * 5


class HidesBits(Wrapped):
    def __init__(self):
        super().__init__()
        self.encode = lambda pattern: self.inner.encode(pattern) + pattern.magnitudes.tobytes()


class NeverFades(Wrapped):
    survives_loss = True

    def push(self, codeword):
        return np.where(np.arange(22) == 0, 0.5, -1) if codeword is None else super().push(codeword)


@pytest.mark.parametrize(
    ("broken", "promise"),
    [
        (LooksAhead, "zero delay"),
        (DiffersLive, "the same"),
        (Buzzes, "silence"),
        (TooLoud, "limits"),
        (HidesBits, "real bits"),
        (NeverFades, "fade"),
    ],
)
@pytest.mark.slow
def test_check_codec_catches_each_broken_promise(broken, promise):
    tt.check_codec(Wrapped())
    with pytest.raises(tt.TonotopeError, match=promise):
        tt.check_codec(broken())
