"""From the config to the shards, catalogs and posteriors that a simulation needs."""

from dataclasses import dataclass, replace
from math import ceil

from experiments.config import Config
from experiments.config.simulation import DetectorsConfig
from experiments.errors import InputError, require_at_least, require_at_most
from experiments.pe.analysis import METHODS, Method
from experiments.pe.mock import MockEvent
from experiments.population import Model
from experiments.seeding import stream
from experiments.simulation.detection import CHUNK, Campaign, DetectionRule
from experiments.simulation.sources import Point, Population
from experiments.simulation.waveforms import Waveform
from experiments.studies.common.files.tasks import input_file
from experiments.studies.common.fit_settings import active_settings, require_libraries
from experiments.studies.common.mocks import tasks
from experiments.studies.common.mocks.checks import check_simulation
from experiments.studies.common.mocks.populations import build_population, build_truth
from experiments.studies.common.mocks.task_configs import (
    ApproximateEvent,
    CatalogAssembly,
    EventAssembly,
    InjectionAssembly,
    InstrumentSettings,
    SourceShard,
)
from orchestrator import InputFile, Runner, Task

# With these, a fit of the default model takes about a minute.
_DEFAULT_SIZE = 40
_DEFAULT_SAMPLES = 3000
_DEFAULT_DRAWS = 2_000_000
# Without `catalog.years`, sources are drawn over this span, and later moved into the catalog's own.
_DEFAULT_YEARS = 10.0
# These are far above any study's needs, and catch a mistyped number before it fills the memory.
_MOST_EVENTS = 100_000
_MOST_SAMPLES = 1_000_000
_MOST_YEARS = 1000
_MOST_INJECTION_DRAWS = 10**10
_MOST_CATALOG_DRAWS = 5 * 10**8
# A few seconds of work on the quick path. Where every waveform is slow, a shard is one chunk.
_QUICK_SHARD = 20 * CHUNK
# The share of sources that are found is noisy at first, so their number grows by at most this.
_LARGEST_GROWTH = 8
# Added to a small count of found sources, this makes it an optimistic estimate of its mean.
_LUCK = 5


@dataclass(frozen=True)
class SimulationPlan:
    """A checked config, ready to simulate.

    Attributes
    ----------
    config
        The job.
    instrument
        The task that prepares the detectors and the waveform.
    injected, observed
        The campaigns of the injections and of the catalog.
    samples, draws
        The posterior samples of each event, and the sources drawn as injections.
    rate
        The merger rate density of the catalog's population, in 1 / Gpc^3 / yr.
    """

    config: Config
    instrument: Task
    injected: Campaign
    observed: Campaign
    samples: int
    draws: int
    rate: float

    @classmethod
    def of(cls, config: Config) -> SimulationPlan:
        """Check all that can be checked before any task runs.

        Raises
        ------
        InputError
            For the first setting that cannot work.
        """
        _check_ranges(config)
        rule = active_settings(DetectionRule, config.snr)
        settings = InstrumentSettings(
            _noise_curves(config.detectors),
            config.detectors.source == "asd",
            active_settings(Waveform, config.waveform),
            tuple(sorted(config.detectors.columns.items())),
        )
        samples = config.pe.effective_samples if config.pe.kind == "fast" else config.pe.samples
        if samples is None:
            samples = _DEFAULT_SAMPLES
        _pe_method(config, samples)
        check_simulation(settings, config)
        years = config.catalog.years or _DEFAULT_YEARS
        injected = build_population(config.model, "injected", years)
        truth = build_truth(config, years)
        return cls(
            config=config,
            instrument=tasks.INSTRUMENT(settings),
            injected=Campaign(injected, rule, "injections", config.injections.seed),
            observed=Campaign(truth.population, rule, "catalog", config.catalog.seed),
            samples=samples,
            draws=config.injections.draws or _DEFAULT_DRAWS,
            rate=truth.rate,
        )

    @property
    def samples_key(self) -> str:
        """The config key that sets `samples`."""
        pe = self.config.pe
        if pe.kind == "fast" and pe.effective_samples != pe.samples:
            return "pe.effective_samples"
        return "pe.samples"

    def true_point(self, model: Model) -> Point | None:
        """Give the true values of a model's parameters, or None if the truth is not that model."""
        population = self.observed.population
        if isinstance(population, Population) and population.model == model:
            return population.point
        return None

    async def injections(self, runner: Runner) -> Task:
        """Give the task whose tree holds `injections` and `summary`."""
        coarse = (await runner.run(self.instrument)).scalars["coarse"]
        rule = self.injected.rule
        quick = coarse and rule.kind == "analytic" and rule.prefilter != "none"
        shards = self._shards(self.injected, self.draws, _QUICK_SHARD if quick else CHUNK)
        assembly = InjectionAssembly(self.injected, self.config.waveform.max_failures)
        return tasks.INJECTIONS(assembly, instrument=self.instrument, shards=shards)

    async def events(self, runner: Runner) -> Task:
        """Find the events, and give the task whose tree holds their posteriors.

        Its nodes are `events`, `truth`, `instrument` and `summary`, and `ranks` if the population
        has a density.
        """
        wanted = self.config.catalog
        if wanted.size is None and wanted.years is not None:
            found = await self._observe_for_a_time(runner)
            size = sum(found.values())
        else:
            size = wanted.size or _DEFAULT_SIZE
            found = await self._observe_until(runner, size)
        rate = None if wanted.size and wanted.years else self.rate
        failures = self.config.waveform.max_failures
        assembly = CatalogAssembly(self.observed, failures, size, rate, wanted.years)
        catalog = tasks.CATALOG(assembly, instrument=self.instrument, shards=list(found))
        # Failed waveforms are reported here, before any time is spent on posteriors.
        await runner.run(catalog)
        sources = [(shard, row) for shard, count in found.items() for row in range(count)][:size]
        method = _pe_method(self.config, self.samples)
        posteriors = [self._posterior(method, n, *source) for n, source in enumerate(sources)]
        joining = EventAssembly(self.config.pe.kind, self.observed.population)
        return tasks.EVENTS(joining, catalog=catalog, posteriors=posteriors)

    def _posterior(self, method: Method | None, number: int, shard: Task, row: int) -> Task:
        if method is None:
            event = ApproximateEvent(self.observed, row, self.samples)
            return tasks.APPROXIMATE_PE(event, instrument=self.instrument, shard=shard)
        approximant = self.config.pe.waveform or self.config.waveform.approximant
        mock = MockEvent(self.observed, row, method, approximant, number)
        return tasks.STRAIN_PE(mock, instrument=self.instrument, shard=shard)

    def _shards(self, campaign: Campaign, draws: int, size: int) -> list[Task]:
        starts = range(0, draws, size)
        shards = [SourceShard(campaign, start, min(start + size, draws)) for start in starts]
        return [tasks.SHARD(shard, instrument=self.instrument) for shard in shards]

    async def _found_among(self, runner: Runner, draws: int) -> dict[Task, int]:
        """Run the catalog's shards up to `draws`, and return the number that each finds."""
        shards = self._shards(self.observed, draws, CHUNK)
        commits = await runner.run_all(shards)
        return {task: commit.scalars["found"] for task, commit in zip(shards, commits, strict=True)}

    async def _observe_for_a_time(self, runner: Runner) -> dict[Task, int]:
        """Search a Poisson number of mergers."""
        expected = self.rate * self.observed.population.mergers_per_unit_rate()
        if expected > _MOST_CATALOG_DRAWS:
            raise InputError(
                f"catalog.rate and catalog.years mean {expected:.2g} mergers; the limit is "
                f"{_MOST_CATALOG_DRAWS:.0e}"
            )
        draws = int(stream(self.observed.seed, "merger count").poisson(expected))
        found = await self._found_among(runner, draws)
        if not 0 < sum(found.values()) <= _MOST_EVENTS:
            raise InputError(
                f"catalog.rate and catalog.years give {sum(found.values())} events, but a catalog "
                f"needs 1 to {_MOST_EVENTS}"
            )
        return found

    async def _observe_until(self, runner: Runner, size: int) -> dict[Task, int]:
        """Find the fewest shards that hold `size` events."""
        shards = 1
        while True:
            found = await self._found_among(runner, shards * CHUNK)
            total = sum(found.values())
            if total >= size:
                break
            if shards * CHUNK * size > _MOST_CATALOG_DRAWS * (total + _LUCK):
                raise InputError(
                    f"only {total} of {shards * CHUNK} sources were found, so catalog.size={size} "
                    f"would take over {_MOST_CATALOG_DRAWS:.0e} draws; lower it or snr.threshold"
                )
            shards = min(ceil(shards * size / max(total, 1)), _LARGEST_GROWTH * shards)
        needed: dict[Task, int] = {}
        missing = size
        for shard, count in found.items():
            if missing > 0:
                needed[shard] = count
                missing -= count
        return needed


def _check_ranges(config: Config) -> None:
    require_at_least("catalog", config.catalog, size=1, years=1e-6, rate=1e-6, seed=0)
    require_at_most("catalog", config.catalog, size=_MOST_EVENTS, years=_MOST_YEARS, rate=1e9)
    require_at_least("injections", config.injections, draws=1, seed=0)
    require_at_most("injections", config.injections, draws=_MOST_INJECTION_DRAWS)
    require_at_least("pe", config.pe, samples=2)
    require_at_most("pe", config.pe, samples=_MOST_SAMPLES, effective_samples=_MOST_SAMPLES)
    require_at_least("waveform", config.waveform, max_failures=0)


def _pe_method(config: Config, samples: int) -> Method | None:
    """Build the method that analyses strain. None stands for `pe=approximate`, which needs none."""
    if config.pe.kind == "approximate":
        return None
    if config.pe.kind not in METHODS:
        raise InputError(
            f"pe.kind is {config.pe.kind!r}; choose from approximate, {', '.join(METHODS)}"
        )
    require_libraries(config, "pe")
    sized = replace(config.pe, samples=samples, effective_samples=samples)
    return active_settings(METHODS[config.pe.kind], sized)


def _noise_curves(config: DetectorsConfig) -> tuple[tuple[str, str | InputFile], ...]:
    if config.source not in ("name", "asd", "psd"):
        raise InputError(f"detectors.source is {config.source!r}; choose from name, asd, psd")
    if not config.sites:
        raise InputError("detectors.sites is empty")
    curves: list[tuple[str, str | InputFile]] = []
    for site, curve in sorted(config.sites.items()):
        if curve is None:
            raise InputError(f"{site} has no noise curve; set detectors.ligo and detectors.virgo")
        key = f"detectors.sites.{site}"
        curves.append((site, curve if config.source == "name" else input_file(key, curve)))
    return tuple(curves)
