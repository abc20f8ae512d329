"""Speech in noise, as a dataset."""

import functools
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tonotope.audio import SAMPLE_RATE_HZ, Audio, Floats, read_audio
from tonotope.errors import CorpusError
from tonotope.maps import Map
from tonotope.pipeline.plain import plain_strategy
from tonotope.plumbing.files import PathLike
from tonotope.scenes import builtin
from tonotope.scenes.corpus import open_corpus
from tonotope.scenes.draw import draw_scenes
from tonotope.scenes.scene import Scene, read_scenes, render, with_names_on_disk
from tonotope.signals.magnitudes import OFF
from tonotope.strategies.level import levelled
from tonotope.torch.batches import given_map

_SPLITS = ("train", "dev", "test")
_LONGEST_S = 600
# An excerpt has at least this share of the energy of the recording's loudest one.
_LEAST_ENERGY = 0.1


class Clips(NamedTuple):
    """One clip at 16 kHz. In a batch, each field has the clips along an added first axis."""

    noisy: Tensor  # (samples,), at the map's level, or (2, samples) for a front and a rear microphone
    clean: Tensor  # (samples,), at the front microphone and the mixture's gain
    target: Tensor  # (frames, bands): the clean speech's magnitudes
    lengths: Tensor  # samples before the padding


class Scenes(torch.utils.data.Dataset):  # type: ignore[misc]
    """A dataset of `Clips`: speech mixed with noise in rooms, brought to the level of `map`.

    `count` scenes are drawn from one `split` of the corpus in the folder `data`, as `tonotope scenes` draws them.
    Without a corpus they come from the small built-in one, and `is_synthetic` is true.
    `speech`, `noise` and `rooms` each replace one of the corpus's folders, `scene_list` names a list of scenes to use
    in place of drawn ones, and `snrs_db` replaces the scenes' signal-to-noise ratios. With two
    `microphones`, the talker is in front, and the mixture has a row for the front one and one for the rear.

    A clip is a random excerpt of `seconds`, padded if the speech is shorter. With `seconds=None` it is the whole
    utterance, and a loader needs `collate`. A clip depends only on `seed`, the epoch and its index, so any number of
    loader workers give the same clips.
    """

    def __init__(
        self,
        data: PathLike | None = None,
        map: Map | None = None,
        *,
        split: str = "train",
        count: int = 10_000,
        seconds: float | None = 3.0,
        seed: int = 0,
        snrs_db: Sequence[float] | None = None,
        scene_list: PathLike | None = None,
        speech: PathLike | None = None,
        noise: Sequence[PathLike] | PathLike = (),
        rooms: Sequence[PathLike] | PathLike = (),
        microphones: int = 1,
    ) -> None:
        if microphones not in (1, 2):
            raise CorpusError(f"microphones = {microphones!r:.40}: it must be 1 or 2")
        if split not in _SPLITS:
            raise CorpusError(f"split = {split!r:.40}: it must be one of {', '.join(_SPLITS)}")
        if seconds is not None and not 0.01 <= seconds <= _LONGEST_S:
            raise CorpusError(f"seconds = {seconds}: it must lie from 0.01 to {_LONGEST_S}, or be None")
        # In shared memory, so that a change reaches the loader's workers even if they persist between epochs
        self._seed_and_epoch = torch.zeros(2, dtype=torch.int64).share_memory_()
        self.seed = seed
        self.map, self._microphones = given_map(map), int(microphones)
        self._sample_count = None if seconds is None else round(seconds * SAMPLE_RATE_HZ)
        if snrs_db is not None and (not len(snrs_db) or not np.abs(snrs_db).max() <= 200):
            raise CorpusError(f"snrs_db = {snrs_db!s:.80}: give one or more, from -200 to 200")
        self._snrs_db, self._draw, self._listed = snrs_db, None, []
        if scene_list is None:
            corpus = open_corpus(_path(data), _path(speech), _paths(noise), _paths(rooms))
            self._draw = functools.partial(draw_scenes, corpus, split, count, microphones=self._microphones)
            root, self.is_synthetic = corpus.root, corpus.is_synthetic
        else:
            root = builtin.root_of_list(listed := read_scenes(scene_list), _path(data))
            self._listed, self.is_synthetic = with_names_on_disk(listed, root), builtin.is_synthetic(listed, root)
        if self.is_synthetic:
            logging.getLogger(__name__).warning(builtin.SYNTHETIC_NOTE)
        self._root = root.absolute()
        self._last_drawn = seed, self._scenes_for(seed)
        self._strategy = plain_strategy(self.map.replace(level="none"))

    @property
    def seed(self) -> int:
        """The seed of the first epoch, from which those of the others follow. It can be changed."""
        return int(self._seed_and_epoch[0])

    @seed.setter
    def seed(self, seed: int) -> None:
        self._seed_and_epoch[0] = _natural_number("seed", seed)

    def set_epoch(self, epoch: int) -> None:
        """Take new scenes and excerpts for this `epoch`, counted from 0. Call it before iterating over the loader.

        The same epoch always gives the same clips. A `scene_list` keeps its scenes, and gets new excerpts of them.
        """
        self._seed_and_epoch[1] = _natural_number("epoch", epoch)

    @property
    def scenes(self) -> list[Scene]:
        """The scenes of the current epoch."""
        if self._last_drawn[0] != (seed := self._epoch_seed):
            self._last_drawn = seed, self._scenes_for(seed)
        return self._last_drawn[1]

    @property
    def _epoch_seed(self) -> int:
        seed, epoch = self._seed_and_epoch.tolist()
        return int(np.random.SeedSequence([seed, epoch]).generate_state(1, np.uint64)[0] if epoch else seed)

    def _scenes_for(self, seed: int) -> list[Scene]:
        scenes = self._draw(seed) if self._draw else self._listed
        if self._snrs_db is None:
            return scenes
        chosen = np.random.default_rng(seed).permutation(np.resize(self._snrs_db, len(scenes)))
        return [replace(scene, snr_db=float(snr)) for scene, snr in zip(scenes, chosen, strict=True)]

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        # A plain copy of a tensor is not in shared memory.
        self._seed_and_epoch.share_memory_()

    def __len__(self) -> int:
        return len(self._last_drawn[1])

    def __getitem__(self, index: int) -> Clips:
        scene, rng = self.scenes[index], np.random.default_rng([self._epoch_seed, int(index) % len(self)])
        speech = read_audio(self._root / scene.speech).samples
        size = self._sample_count or len(speech)
        mixture = render(scene, self._root, _excerpt(speech, size, rng), microphones=self._microphones)
        noisy, level_db = levelled(mixture.noisy.samples, self.map, self._microphones)
        noisy, clean = (samples * np.float32(10 ** (level_db / 20)) for samples in (noisy, mixture.clean.samples))
        target = self._strategy.process(Audio(clean)).magnitudes
        frames_missing = -(-size // self.map.hop_samples) - len(target)
        return Clips(
            torch.from_numpy(np.pad(noisy, [(0, 0)] * (noisy.ndim - 1) + [(0, size - len(clean))])),
            torch.from_numpy(np.pad(clean, (0, size - len(clean)))),
            torch.from_numpy(np.pad(target, ((0, frames_missing), (0, 0)), constant_values=OFF)),
            torch.tensor(len(clean)),
        )

    @staticmethod
    def collate(clips: Sequence[Clips]) -> Clips:
        """`clips` as one batch, padded to the longest. Give it to a loader as `collate_fn`."""
        noisy, clean, target, lengths = map(list, zip(*clips, strict=True))
        return Clips(
            pad_sequence([rows.movedim(-1, 0) for rows in noisy], batch_first=True).movedim(1, -1),
            pad_sequence(clean, batch_first=True),
            pad_sequence(target, batch_first=True, padding_value=OFF),
            torch.stack(lengths),
        )


def _natural_number(name: str, value: int) -> int:
    if not isinstance(value, int | np.integer) or not 0 <= value < 2**63:
        raise CorpusError(f"{name} = {value!r:.40}: it must be a whole number from 0 to 2**63 - 1")
    return int(value)


def _excerpt(speech: Floats, size: int, rng: np.random.Generator) -> Floats:
    """A random `size` samples that are not a long pause, which would be raised to the SNR as if it were speech."""
    if len(speech) <= size:
        return speech
    step = min(size, 160)
    blocks = speech[: len(speech) // step * step].reshape(-1, step)
    so_far = np.concatenate([[0], np.cumsum(np.einsum("bn,bn->b", blocks, blocks), dtype=np.float64)])
    firsts = np.arange((len(speech) - size) // step + 1)
    energies = so_far[firsts + size // step] - so_far[firsts]
    start = step * int(rng.choice(np.flatnonzero(energies >= _LEAST_ENERGY * energies.max())))
    return speech[start : start + size]


def _path(place: PathLike | None) -> Path | None:
    return None if place is None else Path(place)


def _paths(places: Sequence[PathLike] | PathLike) -> list[Path]:
    is_several = isinstance(places, Sequence) and not isinstance(places, str)
    return [Path(place) for place in (places if is_several else [places])]  # type: ignore[arg-type,union-attr]
