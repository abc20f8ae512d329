import pickle
import re

import numpy as np
import pytest
from helpers import ROOT, cli, is_installed

import tonotope as tt

if not is_installed("torch"):
    pytest.skip("needs the extra torch", allow_module_level=True)

import torch
from torch.utils.data import DataLoader

from tonotope.torch import ACE, LevelErrorLoss, Scenes, VstoiLoss

LISTENERS = ROOT / "scene-lists" / "maps"
MAPS = {
    "research": tt.load_map(),
    "three-off": tt.load_map(LISTENERS / "three-off.toml"),
    "sixteen": tt.load_map(LISTENERS / "sixteen.toml"),
    "twelve": tt.load_map(LISTENERS / "twelve.toml"),
    "cci-mobile": tt.load_map(f"{ROOT}/tests/data/cci/listener.m#left"),
    # Its frames do not overlap.
    "odd": tt.ACE(channels=3, maxima=2, rate_hz=100, band_gains_db=[3, 0, -2], input_gain_db=-4).map,
}
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available(), *["mps"] * torch.backends.mps.is_available()]
LENGTHS = [32000, 20011, 9000]


@pytest.fixture(scope="module")
def sounds(speech, noisy):
    """Noisy and clean batches, with NaN for padding."""
    batches = torch.tensor(np.array([[audio.samples[4000:36000]] * 3 for audio in (noisy, speech)]))
    return batches.masked_fill(torch.arange(32000) >= torch.tensor(LENGTHS)[:, None], torch.nan)


def audios(batch):
    return [tt.Audio(row[:length].numpy()) for row, length in zip(batch, LENGTHS, strict=True)]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", MAPS)
def test_a_padded_batch_gives_the_real_magnitudes_and_scores(sounds, name, device):
    map, (noisy, clean) = MAPS[name], sounds.to(device)
    ace, real = ACE(map).to(device), [tt.ACE(map).process(audio) for audio in audios(sounds[0])]
    gains, noisy = ace.level_gains(noisy, LENGTHS), noisy.requires_grad_()
    magnitudes, target = ace(noisy, LENGTHS), ACE(map, level="none")(gains * clean, LENGTHS)
    for row, found, expected in zip(magnitudes, ace.patterns(magnitudes, LENGTHS, gains), real, strict=True):
        assert found.origin.applied_gain_db == pytest.approx(expected.origin.applied_gain_db, abs=1e-4)
        # A near-tie may go either way.
        same_bands = ((found.magnitudes < 0) == (expected.magnitudes < 0)).all(axis=1)
        assert np.count_nonzero(~same_bands) <= 1
        np.testing.assert_allclose(found.magnitudes[same_bands], expected.magnitudes[same_bands], atol=1e-4)
        assert (row[len(found.magnitudes) :] == -1).all()

    for extended in (False, True):
        scores = [tt.vstoi(*pair, extended, lag_ms=0) for pair in zip(audios(sounds[1]), real, strict=True)]
        loss = VstoiLoss(map, extended)
        assert loss.scores(magnitudes, clean, LENGTHS).tolist() == pytest.approx(scores, abs=1e-4)
        assert loss(magnitudes, clean, LENGTHS).item() == pytest.approx(-np.mean(scores), abs=1e-4)
    pooled = sum(tt.fidelity(*pair) for pair in zip(ace.patterns(target, LENGTHS), real, strict=True))
    level_error = LevelErrorLoss(map)(magnitudes, target, LENGTHS)
    assert level_error.item() == pytest.approx(pooled.measures()["level_error_db"], abs=1e-3)

    (level_error + loss(magnitudes, clean, LENGTHS)).backward()
    assert noisy.grad.isfinite().all() and noisy.grad[2, :9000].any() and not noisy.grad[2, 9000:].any()


@pytest.mark.parametrize("name", ["research", "three-off"])
@pytest.mark.parametrize(("scale", "offset", "click"), [(0.02, 0, 0), (0.3, 0.2, 0), (0.1, 0, 0.9), (0, 0, 0)])
def test_the_level_is_set_as_the_real_ace_sets_it(speech, name, scale, offset, click):
    samples = np.float32(scale * speech.samples[:20000] + offset + click * np.eye(1, 20000, 900)[0])
    found, expected = ACE(MAPS[name])(torch.tensor(samples)[None])[0], tt.ACE(MAPS[name]).process(tt.Audio(samples))
    # Sorted, since a click has the same level in several bands, and such a tie may go either way
    np.testing.assert_allclose(np.sort(found.numpy()), np.sort(expected.magnitudes), atol=1e-4)


def test_the_level_s_gain_is_a_constant_to_the_gradient(sounds):
    sound = sounds[0, :1, :8000].clone().requires_grad_()
    levelled, by_hand = ACE()(sound), ACE(level="none")(ACE().level_gains(sound) * sound)
    torch.testing.assert_close(*(torch.autograd.grad(output.sum(), sound)[0] for output in (levelled, by_hand)))


def test_nothing_is_left_on_the_cpu(sounds):
    """The meta device holds no values, and refuses to be mixed with any other."""
    map, noisy = MAPS["sixteen"], sounds[0].to("meta").requires_grad_()
    magnitudes = ACE(map, level="none")(noisy, LENGTHS)
    loss = VstoiLoss(map)(magnitudes, sounds[1], LENGTHS) + LevelErrorLoss(map)(magnitudes, magnitudes, LENGTHS)
    loss.backward()
    assert noisy.grad.is_meta


def test_mixed_precision_changes_nothing(sounds):
    def step():
        magnitudes = ACE()(sounds[0], LENGTHS)
        return VstoiLoss()(magnitudes, sounds[1], LENGTHS), LevelErrorLoss()(magnitudes, magnitudes * 0.9, LENGTHS)

    with torch.autocast("cpu", torch.bfloat16):
        mixed = step()
    assert mixed == step()


@pytest.mark.parametrize("name", ["research", "sixteen"])
@pytest.mark.parametrize("extended", [False, True])
def test_gradients_are_finite_on_silence(sounds, name, extended):
    map, speech, silence = MAPS[name], sounds[1, 0], torch.zeros(32000)
    paused = speech * (torch.arange(32000) < 9000)
    sound = torch.stack([silence, silence, speech, paused, 1e-20 * speech]).requires_grad_()
    clean, ace = torch.stack([silence, speech, silence, speech, speech]), ACE(map)
    magnitudes, loss = ace(sound), VstoiLoss(map, extended)
    scores = loss.scores(magnitudes, clean)
    assert scores.isnan().tolist() == [True, False, True, False, False] and scores[1] == 0
    assert loss(magnitudes, clean).item() == pytest.approx(-scores.nanmean().item())
    with pytest.raises(tt.TonotopeError, match="every clip"):
        loss(magnitudes[:1], clean[:1])
    level_errors = [LevelErrorLoss(map)(magnitudes[:rows], ace(clean)[:rows]) for rows in (1, 5)]
    (loss(magnitudes, clean) + sum(level_errors)).backward()
    assert sound.grad.isfinite().all() and sound.grad[3].any()


def assert_gradient_is_true(function, values, direction, step=1e-8):
    values = values.detach().requires_grad_()
    (gradient,) = torch.autograd.grad(function(values), values)
    difference = (function(values + step * direction) - function(values - step * direction)) / (2 * step)
    assert (gradient * direction).sum().item() == pytest.approx(difference.item(), rel=1e-4) and difference != 0


@pytest.mark.parametrize("name", ["research", "three-off"])
def test_gradients_agree_with_finite_differences(sounds, name):
    """From the waveform through the microphone and the AGC, with steps too small to change the selection."""
    map, (noisy, clean) = MAPS[name], sounds[:, :1, :16000].double()
    ace, direction = ACE(map, 0, level="none"), torch.randn(noisy.shape, generator=torch.manual_seed(0)).double()
    for loss, wanted in [(VstoiLoss(map), clean), (VstoiLoss(map, True), clean), (LevelErrorLoss(map), ace(clean))]:
        assert_gradient_is_true(lambda x, loss=loss, wanted=wanted: loss(ace(x), wanted), noisy, direction, 1e-9)


def test_the_soft_selection_leaves_the_gradient_true_away_from_the_border(sounds):
    ace, (noisy, clean) = ACE(), sounds[:, :1].double()
    envelopes = ace.envelopes(noisy)
    border = envelopes.topk(9).values[..., 7:].clamp(min=ace.map.loudness.base_level)
    is_far = (envelopes > 1.3 * border[..., :1]) | (envelopes < border[..., 1:] / 1.3)
    is_far &= envelopes != envelopes.topk(9).values[..., 8:]
    is_far &= envelopes != envelopes.topk(9).values[..., 7:8]
    assert_gradient_is_true(lambda x: VstoiLoss()(ace.loudness(ace.select(x)), clean), envelopes, is_far * envelopes)


def test_the_gradient_can_bring_back_a_band_that_was_dropped():
    map = tt.ACE(channels=3, maxima=1).map
    target = ACE(map).loudness(torch.tensor([0, 0.2, 0]).expand(1, 40, 3))

    def gradient_signs(softness_db):
        ace, envelopes = ACE(map, softness_db), torch.tensor([0.2, 0.18, 0.1], requires_grad=True)
        magnitudes = ace.loudness(ace.select(envelopes.expand(1, 40, 3)))
        (magnitudes - target).square().mean().backward()
        return envelopes.grad.sign().tolist()

    assert gradient_signs(2) == [1, -1, 0] and gradient_signs(0) == [1, 0, 0]


def test_the_soft_selection_predicts_real_changes_better(sounds):
    """Those of VSTOI when one band is turned up and down by 1 dB, which does change the selection."""
    noisy, clean = sounds[:, :1]
    envelopes = ACE().envelopes(noisy)

    def scores(gains_db, softness_db=0):
        ace = ACE(softness_db=softness_db)
        magnitudes = ace.loudness(ace.select(envelopes * 10 ** (gains_db[:, None] / 20)))
        return VstoiLoss().scores(magnitudes, clean.expand(len(gains_db), -1))

    real, gains_db = (scores(torch.eye(22)) - scores(-torch.eye(22))) / 2, torch.zeros(1, 22, requires_grad=True)
    hard, soft = ((torch.autograd.grad(scores(gains_db, db), gains_db)[0] - real).norm() for db in (0, 2))
    assert soft < 0.8 * hard


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ACE("clinical"), "tt.load_map('clinical')"),
        (lambda: ACE(tt.load_map("cis")), "not one for cis"),
        (lambda: ACE()(np.zeros((1, 99))), "torch.tensor(values)"),
        (lambda: ACE()(torch.zeros(99)), "sound[None]"),
        (lambda: ACE()(torch.zeros(1, 99, dtype=torch.int16)), "needs floats"),
        (lambda: ACE()(torch.zeros(2, 99), [99, 100]), "from 1 to 99"),
        (lambda: ACE()(torch.zeros(2, 99), [1.0, 0.5]), "whole numbers of samples"),
        (lambda: ACE().select(torch.zeros(1, 22, 99)), "(batch, frames, 22 bands)"),
        (lambda: VstoiLoss()(torch.zeros(1, 1000, 22), torch.zeros(1, 16000)), "goes with (1, 889) frames"),
        (lambda: VstoiLoss()(torch.zeros(1, 100, 22), torch.zeros(1, 1800)), "too short"),
        (lambda: VstoiLoss()(torch.zeros(2, 889, 22), torch.randn(2, 16000), [4000, 99]), "every clip is too short"),
        (lambda: LevelErrorLoss()(torch.zeros(2, 99, 22), torch.ones(2, 99, 22), [9, 20]), "every clip is too short"),
        (lambda: Scenes("missing", seed=-1), "seed = -1"),
        (lambda: LevelErrorLoss()(torch.zeros(2, 99, 22), torch.zeros(1, 99, 22)), "the target is shaped"),
        (lambda: Scenes("missing"), "missing: no such file"),
        (lambda: Scenes("missing", split="val"), "train, dev, test"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(tt.TonotopeError, match=re.escape(message)):
        call()


def test_the_loss_scores_cis_patterns_too(speech, noisy):
    pattern = tt.CIS().process(noisy)
    loss = VstoiLoss(pattern.map)(torch.tensor(pattern.magnitudes)[None], torch.tensor(speech.samples)[None])
    assert loss.item() == pytest.approx(-tt.vstoi(speech, pattern), abs=1e-4)


@pytest.mark.filterwarnings("ignore:.*fork", "ignore:This DataLoader")
def test_scenes_are_the_same_with_any_number_of_workers(corpus):
    def noisy(scenes, workers=0):
        return torch.cat([batch.noisy for batch in DataLoader(scenes, 2, num_workers=workers)])

    scenes = Scenes(corpus, count=8, seconds=1, seed=1)
    alone = noisy(scenes)
    # Where workers are spawned, they get a pickled copy.
    assert torch.equal(alone, noisy(pickle.loads(pickle.dumps(scenes)), workers=2))
    assert len(torch.cat([alone, noisy(Scenes(corpus, count=8, seconds=1, seed=2))]).unique(dim=0)) == 16


@pytest.mark.filterwarnings("ignore:.*fork", "ignore:This DataLoader")
@pytest.mark.parametrize("workers", [None, "fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_each_epoch_has_its_own_scenes_even_with_persistent_workers(corpus, workers):
    def clips(dataset):
        return torch.stack([clip.noisy for clip in dataset])

    scenes, other = (Scenes(corpus, count=3, seconds=0.5, seed=seed) for seed in (0, 1))
    scenes = pickle.loads(pickle.dumps(scenes))
    options = {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": workers} if workers else {}
    loader = DataLoader(scenes, None, **options)
    first, first_scenes = clips(loader), scenes.scenes
    scenes.set_epoch(1)
    second = clips(loader)
    assert torch.equal(second, clips(scenes)) and scenes.scenes != first_scenes
    assert len(torch.cat([first, second, clips(other)]).unique(dim=0)) == 9
    scenes.set_epoch(0)
    assert torch.equal(clips(loader), first)
    scenes.seed = 1
    assert torch.equal(clips(loader), clips(other)) and scenes.scenes == other.scenes


@pytest.mark.parametrize("seconds", [None, 2.5])
def test_scenes_are_the_command_s_at_the_map_s_level(corpus, tmp_path, seconds):
    map = MAPS["three-off"].replace(input_gain_db=-3)
    cli("scenes", "--data", corpus, "--split", "dev", "--count", 2, "-o", tmp_path)
    scenes = Scenes(corpus, map, split="dev", count=2, seconds=seconds)
    assert Scenes(corpus, scene_list=tmp_path / "scenes.csv").scenes == scenes.scenes
    (batch,) = DataLoader(scenes, 2, collate_fn=None if seconds else Scenes.collate)
    assert batch.lengths[0] != batch.lengths[1]
    ace = ACE(map, level="none")
    for scene, found in zip(scenes.scenes, ace.patterns(ace(batch.noisy), batch.lengths), strict=True):
        expected = tt.ACE(map).process(tt.read_audio(tmp_path / "noisy" / f"{scene.id}.wav"))
        assert tt.fidelity(expected, found).measures()["level_error_db"] < 0.3
    snrs_db = 20 * torch.log10(batch.clean.norm(dim=1) / (batch.noisy - batch.clean).norm(dim=1))
    assert snrs_db.tolist() == pytest.approx([scene.snr_db for scene in scenes.scenes], abs=0.01)
    assert ((ace(batch.clean, batch.lengths) - batch.target).abs() > 1e-4).sum() <= 2


def test_scenes_need_no_corpus(corpus, tmp_path):
    cli("scenes", "--split", "dev", "--count", 1, "--list-only", "-o", tmp_path)
    drawn, listed = Scenes(split="dev", count=1), Scenes(scene_list=tmp_path / "scenes.csv")
    assert drawn[0].noisy.any() and torch.equal(drawn[0].noisy, listed[0].noisy)
    assert drawn.is_synthetic and listed.is_synthetic and not Scenes(corpus, count=1).is_synthetic


def test_excerpts_avoid_long_pauses_and_take_the_snrs_asked_for(speech, tmp_path):
    tt.write_audio(tmp_path / "late.wav", tt.Audio(np.pad(speech.samples[8000:24000], (160000, 0))))
    rows = "".join(f"{index},late.wav,ccitt,0,none,0,0,50\n" for index in range(6))
    header = "id,speech,noise,noise_start_sample,room,speech_azimuth_deg,noise_azimuth_deg,snr_db\n"
    (tmp_path / "list.csv").write_text(header + rows)
    clips = Scenes.collate(list(Scenes(tmp_path, scene_list=tmp_path / "list.csv", seconds=1, snrs_db=[0, 20])))
    ratios = clips.clean.norm(dim=1) / (clips.noisy - clips.clean).norm(dim=1)
    assert sorted(ratios.tolist()) == pytest.approx([1, 1, 1, 10, 10, 10], rel=0.01)


def test_clips_with_two_microphones_suit_the_beamformer_and_the_denoiser():
    map = tt.load_map("clinical")
    scenes = Scenes(map=map, count=2, seconds=None, snrs_db=[0], microphones=2)
    batch = Scenes.collate([scenes[0], scenes[1]])
    assert batch.noisy.shape == (2, 2, batch.lengths.max()) and batch.lengths[0] != batch.lengths[1]
    shorter = scenes[int(batch.lengths.argmin())]
    torch.testing.assert_close(batch.noisy[batch.lengths.argmin(), :, : shorter.lengths], shorter.noisy)
    clean, recording = tt.Audio(shorter.clean.numpy()), tt.Audio.from_microphones(*shorter.noisy.numpy())
    plain = tt.Chain(map=map.replace(level="none"), microphones=2)
    before, after = (
        tt.vstoi(clean, chain.transmit(recording).sent)
        for chain in (plain, plain.replace(beamformer="adaptive", denoise=True))
    )
    assert after > before + 0.05
    with pytest.raises(tt.TonotopeError, match="1 or 2"):
        Scenes(microphones=4)
