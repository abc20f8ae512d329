"""An experiment's folder, checked and ready to run."""

import functools
import hashlib
import json
import os
from pathlib import Path

from pydantic_core import to_json

from tonotope.audio import SAMPLE_RATE_HZ, audio_length
from tonotope.codecs.link import Link
from tonotope.errors import TonotopeError, naming
from tonotope.listening.design import ConditionKeys, Design
from tonotope.listening.recordings import find_material
from tonotope.maps import Map, load_map
from tonotope.pipeline.chain import Chain
from tonotope.plumbing.files import read_toml
from tonotope.plumbing.store import file_digest
from tonotope.scenes.noise import CCITT
from tonotope.vocoders.settings import Vocoder

EXPERIMENT_FILE = "experiment.toml"
MAX_TRIALS = 50_000
_MAX_RECORDING_S = 10
_TAIL_S = 0.15
# Stored fingerprints hold a map's changed keys in this order, and any others after them.
_KEY_ORDER = (
    "strategy", "rate_hz", "maxima", "envelope", "band_edges_hz", "base_level", "saturation_level", "q", "low_hz",
    "high_hz", "preemphasis_hz", "envelope_cutoff_hz", "contrast", "level", "input_gain_db", "microphone", "agc",
    "gain_db", "band_gains_db", "electrodes", "threshold_levels", "comfort_levels", "volume", "phase_width_us",
    "phase_gap_us",
)  # fmt: skip


class Experiment:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with naming(folder / EXPERIMENT_FILE):
            if not (folder / EXPERIMENT_FILE).is_file():
                raise TonotopeError("not found; make one with `tonotope listen init`")
            self.design = design = Design(**read_toml(folder / EXPERIMENT_FILE))
            procedure = design.procedure
            self.materials = {b.name: find_material(b, folder, procedure.training_rounds > 0) for b in design.blocks}
            self.chains = {condition.name: self._chain(condition) for condition in design.conditions}
            # All of a block's stimuli are equally long, so that length gives nothing away.
            self.stimulus_samples = {name: self._stimulus_samples(name) for name in self.materials}
            label_count = sum(len(material.test) for material in self.materials.values())
            trial_count = label_count * len(design.cells) * (procedure.training_rounds + procedure.presentations)
            if trial_count > MAX_TRIALS:
                raise TonotopeError(f"it has {trial_count:,} trials for each listener; the limit is {MAX_TRIALS:,}")

    def recordings(self, block: str) -> list[Path]:
        return [path for recordings in self.materials[block] for paths in recordings.values() for path in paths]

    def name_of(self, recording: Path) -> str:
        return Path(os.path.relpath(recording, self.folder)).as_posix()

    @functools.cached_property
    def fingerprint(self) -> str:
        """Changes with anything that changes what a listener hears or does, and not with comments or the title."""
        noise = self.design.noise.file
        files = [path for block in self.materials for path in self.recordings(block)]
        files += [self.folder / noise] if noise and noise.lower() != CCITT else []
        parts = [
            self.design.model_dump(mode="json", exclude_defaults=True, exclude={"title"}),
            [[label, len(paths)] for material in self.materials.values() for label, paths in material.test.items()],
            [file_digest(path) for path in files],
            [chain and [_map_text(chain.map), *chain.weights_hashes()] for chain in self.chains.values()],
        ]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]

    def _chain(self, condition: ConditionKeys) -> Chain | None:
        if condition.unprocessed:
            return None

        def located(source: str) -> str:
            return str(self.folder / source) if (self.folder / source).is_file() else source

        with naming(f"the condition {condition.name!r}"):
            chain = Chain(
                map=load_map(condition.map and located(condition.map), condition.strategy),
                denoise=located(condition.denoise) if isinstance(condition.denoise, str) else condition.denoise,
                codec=condition.codec and located(condition.codec),
                link=Link.from_flat(dict(condition)),
                vocoder=Vocoder.from_flat(dict(condition)),
                format_version=self.design.format_version,
            )
            chain.check()
            return chain

    def _stimulus_samples(self, block: str) -> int:
        length, path = max((audio_length(path), path) for path in self.recordings(block))
        if length > _MAX_RECORDING_S * SAMPLE_RATE_HZ:
            raise TonotopeError(f"{path} lasts {length / SAMPLE_RATE_HZ:.0f} s; the limit is {_MAX_RECORDING_S} s")
        return length + round((self.design.noise.lead_in_s + _TAIL_S) * SAMPLE_RATE_HZ)


def _map_text(map: Map) -> str:
    keys = map.changed_keys()
    return to_json({key: keys[key] for key in _KEY_ORDER if key in keys} | dict(sorted(keys.items()))).decode()
