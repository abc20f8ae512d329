import numpy as np
import pytest
from helpers import chunks, tone

import tonotope as tt
from tonotope.enhancers.two_ears.denoiser import TwoEarDenoising
from tonotope.enhancers.two_ears.far_ear import FarEar
from tonotope.link.radio import radio_stages
from tonotope.models.model import Model
from tonotope.pipeline.strategy import Strategy
from tonotope.pipeline.table import Part
from tonotope.stages.protocol import Series, sound_pieces

CLINICAL = tt.load_map("clinical").replace(level="none")
PAIRS = {
    "alike": (CLINICAL, CLINICAL),
    "other rates and bands": (CLINICAL.replace(rate_hz=720), tt.ACE(CLINICAL, channels=12, rate_hz=2400).map),
    "cis and slow ace": (tt.CIS(level="none", input_gain_db=15).map, CLINICAL.replace(rate_hz=250)),
}
each_pair = pytest.mark.parametrize("maps", PAIRS.values(), ids=PAIRS)


@pytest.fixture(scope="module")
def scene(speech):
    """Speech, and it at both ears in noise that is 18 dB louder at the left."""
    clean = speech.samples * 0.02 / speech.samples.std()
    noise = np.random.default_rng(0).standard_normal(len(clean))
    return tt.Audio(clean), (clean + np.array([[0.04], [0.005]]) * noise).astype(np.float32)


def stimulate(maps, pieces, link=None, is_linked=True):
    """Each ear's magnitudes. Without a `link` the patterns cross uncoded."""
    sides = [Strategy(map, True) for map in maps]
    builder = tt.Chain(map_left=maps[0], map_right=maps[1], denoise=not is_linked).builder
    stages = builder.stages(builder.ears(2), Part.ENVELOPES)
    if is_linked:
        radios = [radio_stages(tt.load_codec("default").for_map(map), link) if link else [] for map in maps]
        stages.append(TwoEarDenoising([side.denoising for side in sides], radios, 4))
    stages += builder.stages(builder.ears(2), Part.STIMULATION)
    series, blocks = Series(stages, 2), [ears for piece in pieces for ears in sound_pieces(piece)]
    done = [*map(series.push, blocks[:-1]), series.flush(blocks[-1])]
    return [np.concatenate([block.sent for block in ear]) for ear in zip(*done, strict=True)]


def scores(clean, maps, magnitudes):
    origins = (Strategy(map).origin(len(clean.samples), 0) for map in maps)
    return np.array(
        [tt.vstoi(clean, tt.Pattern(ear, origin), lag_ms=0) for ear, origin in zip(magnitudes, origins, strict=True)]
    )


@each_pair
def test_the_better_ear_helps_the_worse_through_the_codec(scene, maps):
    clean, noisy = scene
    one, two = (scores(clean, maps, stimulate(maps, [noisy], tt.Link(), linked)) for linked in (False, True))
    assert two[0] > one[0] + 0.004 and two[1] > one[1] - 0.02


@each_pair
def test_chunks_give_the_same_bits_so_nothing_looks_ahead(scene, maps):
    noisy, link = scene[1][:, :12001], tt.Link(loss_rate=0.3, burstiness=0.8)
    pieces = [piece.T for piece in chunks(noisy.T, 0)]
    for whole, joined in zip(stimulate(maps, [noisy], link), stimulate(maps, pieces, link), strict=True):
        np.testing.assert_array_equal(joined, whole)


def test_without_a_link_it_is_exactly_the_one_ear_denoiser(scene):
    maps, link = PAIRS["other rates and bands"], tt.Link(loss_rate=1)
    for one, two in zip(*(stimulate(maps, [scene[1]], link, linked) for linked in (False, True)), strict=True):
        np.testing.assert_array_equal(two, one)


@pytest.mark.parametrize("burstiness", [0, 0.98])
def test_a_link_that_comes_and_goes_does_no_harm(scene, burstiness):
    (clean, noisy), maps, link = scene, PAIRS["alike"], tt.Link(loss_rate=0.5, burstiness=burstiness)
    one, two = (scores(clean, maps, stimulate(maps, [noisy], link, linked)) for linked in (False, True))
    assert two.mean() > one.mean() - 0.005


@pytest.mark.parametrize(("far_rate_hz", "first_frame"), [(1000, 104), (500, 209)])
def test_a_far_frame_counts_from_one_packet_after_its_end(far_rate_hz, first_frame):
    """Far frame 100 ends at 101 or 202 ms, and four of them last 4 or 8 ms. Own frame n ends at n + 1 ms."""
    own, far = np.full((300, 22), 0.1, np.float32), np.full((300 * far_rate_hz // 1000, 22), 0.1, np.float32)

    def terms():
        far_ear = FarEar(CLINICAL, CLINICAL.replace(rate_hz=far_rate_hz), 4)
        return far_ear.push(own, own, own, far, np.zeros(len(far), bool)).terms

    before = terms()
    far[100, 5] = 1
    assert np.argwhere(terms() != before)[0].tolist() == [first_frame, 1, 5]


@pytest.mark.parametrize("far_gain", [1, 0.1, 0])
def test_an_alarm_is_kept_whatever_the_other_ear_hears_of_it(far_gain):
    samples = tone(2000, 0.03, seconds=4).samples * np.float32([[1], [far_gain]])
    one, two = (stimulate(PAIRS["alike"], [samples], None, linked)[0].clip(0) for linked in (False, True))
    assert two[-1000:].sum() > 0.8 * one[-1000:].sum()


def test_what_does_not_fit_is_refused():
    denoisings, radios = [Strategy(CLINICAL, True).denoising] * 2, [[], []]
    stage = TwoEarDenoising(denoisings, radios, 32)
    with pytest.raises(tt.TonotopeError, match="needs two ears"):
        stage.open(1)
    with pytest.raises(tt.TonotopeError, match="33 frames lasts 33 ms"):
        TwoEarDenoising(denoisings, radios, 33)
    with pytest.raises(tt.TonotopeError, match="not a two-ear denoiser"):
        TwoEarDenoising(denoisings, radios, 4, "denoiser")
    damaged = Model(stage.model.card, stage.model.weights | {"hidden.weights": np.zeros((3, 3), np.float32)})
    with pytest.raises(tt.TonotopeError, match=r"hidden\.weights.*shaped"):
        TwoEarDenoising(denoisings, radios, 4, damaged)
    with pytest.raises(tt.TonotopeError, match="two-ear-denoiser"):
        tt.ACE(denoise="two-ear-denoiser")


def test_it_looks_ahead_with_two_microphones_at_each_ear_on_maps_of_different_rates(scene):
    left, right = (CLINICAL.replace(level="none", rate_hz=rate_hz) for rate_hz in (350, 2000))
    keys = {"microphones": 2, "beamformer": "adaptive", "denoise_lookahead_ms": 8, "codec": "dpcm-3"}
    chain = tt.Chain(map_left=left, map_right=right, linked="denoiser", **keys)
    samples = np.stack([np.roll(ear[:8000], late) for ear in scene[1] for late in (0, 1)])
    whole, live = chain.process(tt.Audio.of_ears(samples, 2)).samples, tt.LiveChain(chain, ears=2)
    pieces = [live.push(samples[:, start : start + 40]) for start in range(0, 8000, 40)]
    np.testing.assert_array_equal(np.hstack([*pieces, live.flush()]), whole)
    assert live.delay_ms == tt.LiveChain(chain.replace(denoise_lookahead_ms=0), ears=2).delay_ms + 8
