"""The Bayesian optimisation of Hinrichs et al. (their Fig. 3 and Table II), with SMAC3."""

import json
import tempfile
import warnings
from pathlib import Path
from typing import Any, NamedTuple

from tonotope.errors import ModelError, require_extra
from tonotope.maps import Map
from tonotope.plumbing.files import write_text
from tonotope.plumbing.progress import progress_bar
from tonotope.plumbing.store import open_store, result_key
from tonotope.plumbing.tables import write_table
from tonotope.plumbing.tasks import Cluster
from tonotope.scenes.corpus import Corpus
from tonotope.scenes.scene import Mixture
from tonotope.training.mixtures import paper_mixtures
from tonotope.training.settings import DaeSettings

# SMAC proposes this many trials at a time whatever the number of workers, so that they cannot change the result.
_TRIALS_AT_ONCE = 4
# Each proposal is the most promising of this many random settings.
_CANDIDATES = 3000


class Trial(NamedTuple):
    settings: DaeSettings
    map: Map
    mixture: Mixture
    seed: int


def run_trial(trial: Trial) -> float:
    """Eq. 1, then Kiefer-Wolfowitz, then the VSTOI, all on one noisy recording."""
    import jax

    from tonotope.training.dae.autoencoder import AutoencoderTrainer
    from tonotope.training.examples import stimulate_all
    from tonotope.training.run import Run

    files = stimulate_all([trial.mixture], trial.map)
    trainer = AutoencoderTrainer(trial.settings, trial.map, Run(None, "", trial.seed), files, dev=[])
    try:
        return trainer.vstoi_on_files(trainer.train(list))
    except ModelError:
        return 0.0  # It diverged.
    finally:
        jax.clear_caches()  # type: ignore[no-untyped-call]


def run_search(
    corpus: Corpus, map: Map, base: DaeSettings, trial_count: int, seed: int, folder: Path, cluster: Cluster
) -> dict[str, Any]:
    """Writes `trials.csv` and `best.toml`. A rerun replays SMAC's seeded choices from the stored scores."""
    require_extra("smac", "search")
    from smac.runhistory import TrialValue

    mixture = next(paper_mixtures(corpus, 1, seed))
    data_key = result_key(map.model_dump_json(), seed, [audio.samples.tobytes().hex() for audio in mixture])
    rows: list[dict[str, Any]] = []
    with (
        tempfile.TemporaryDirectory() as scratch,
        open_store(folder / "cache.sqlite") as store,
        cluster as workers,
        progress_bar("trials", trial_count) as advance,
        warnings.catch_warnings(action="ignore"),
    ):
        optimiser = _optimiser(trial_count, seed, Path(scratch))
        while len(rows) < trial_count:
            asked = [optimiser.ask() for _ in range(min(_TRIALS_AT_ONCE, trial_count - len(rows)))]
            choices = [_as_settings(dict(proposal.config)) for proposal in asked]
            keys = {base.replace(**choice): result_key(data_key, base.model_dump(), choice) for choice in choices}
            undone = [Trial(settings, map, mixture, seed) for settings, key in keys.items() if store.get(key) is None]
            for trial, score in workers.map(run_trial, undone):
                store.put({keys[trial.settings]: score})
            for proposal, choice in zip(asked, choices, strict=True):
                rows.append({"trial": len(rows), "vstoi": store.get(keys[base.replace(**choice)])} | choice)
                optimiser.tell(proposal, TrialValue(cost=1 - rows[-1]["vstoi"]), save=False)
                advance()
            write_table(folder / "trials.csv", list(rows[0]), rows)
    best = max(rows, key=lambda row: row["vstoi"])
    found = {"recipe": "paper", "latents": base.latents} | {
        k: v for k, v in best.items() if k not in ("trial", "vstoi")
    }
    write_text(folder / "best.toml", "".join(f"{key} = {json.dumps(value)}\n" for key, value in found.items()))
    return best | {"default_vstoi": rows[0]["vstoi"]}


def _optimiser(trial_count: int, seed: int, scratch: Path) -> Any:
    from ConfigSpace import ConfigurationSpace, Float, Integer
    from smac import HyperparameterOptimizationFacade as Facade
    from smac import Scenario
    from smac.acquisition.maximizer import RandomSearch

    class BestOfRandom(RandomSearch):  # type: ignore[misc]
        """SMAC's default local search iterates over a set, so its choices differ from process to process."""

        def _maximize(self, previous_configs: Any, n_points: int) -> Any:
            return super()._maximize(previous_configs, n_points, _sorted=True)

    space = ConfigurationSpace(seed=seed)
    space.add(
        Integer("first_layer", (16, 30), default=16),
        Integer("second_layer", (6, 16), default=8),
        Float("alpha", (0.1, 0.9), default=0.5),
        Float("learning_rate", (1e-4, 0.1), default=1e-3, log=True),
        Integer("kw_stability", (10_000, 200_000), default=100_000, log=True),
        Float("kw_perturbation", (1e-4, 0.1), default=1e-3, log=True),
    )
    scenario = Scenario(space, deterministic=True, n_trials=trial_count, seed=seed, output_directory=scratch)
    design = Facade.get_initial_design(scenario, n_configs=max(1, trial_count // 4))
    proposals = [space.get_default_configuration(), *design.select_configurations()][:trial_count]
    return Facade(
        scenario,
        _never_called,
        initial_design=Facade.get_initial_design(scenario, n_configs=0, additional_configs=proposals),
        config_selector=Facade.get_config_selector(scenario, retrain_after=_TRIALS_AT_ONCE),
        acquisition_maximizer=BestOfRandom(space, challengers=_CANDIDATES, seed=seed),
        logging_level=False,
    )


def _never_called(config: Any, seed: int = 0) -> float:
    raise AssertionError("SMAC requires a target function, but trials run through ask and tell")


def _as_settings(config: dict[str, Any]) -> dict[str, Any]:
    hidden = [int(config.pop("first_layer")), int(config.pop("second_layer"))]
    return {"hidden": hidden} | {str(key): float(value) for key, value in config.items()}
