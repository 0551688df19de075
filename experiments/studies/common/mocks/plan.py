"""From the config to the shards, catalogs and posteriors that a simulation needs."""

from dataclasses import dataclass, replace
from math import ceil

from experiments.config import Config
from experiments.config.simulation import DetectorsConfig
from experiments.errors import InputError, require_at_least, require_at_most
from experiments.pe.analysis import METHODS, Method
from experiments.pe.mock import MockEvent
from experiments.seeding import stream
from experiments.simulation.detection import CHUNK, Campaign, DetectionRule
from experiments.simulation.sources import Population
from experiments.simulation.waveforms import Waveform
from experiments.studies.common.files.tasks import input_file
from experiments.studies.common.fit_settings import active_settings, require_libraries
from experiments.studies.common.mocks import tasks
from experiments.studies.common.mocks.checks import check_simulation
from experiments.studies.common.mocks.populations import build_population
from orchestrator import InputFile, Runner, Task

_DEFAULT_SIZE, _DEFAULT_SAMPLES, _DEFAULT_DRAWS = 40, 3000, 2_000_000
# Without `catalog.years`, sources are drawn over this span, and later moved into the catalog's own.
_DEFAULT_YEARS = 10.0
_MOST_EVENTS, _MOST_SAMPLES, _MOST_YEARS = 100_000, 1_000_000, 1000
_MOST_INJECTION_DRAWS, _MOST_CATALOG_DRAWS = 10**10, 5 * 10**8
# A few seconds of work on the quick path. Where every waveform is slow, a shard is one chunk.
_QUICK_SHARD = 20 * CHUNK


@dataclass(frozen=True)
class SimulationPlan:
    """A checked config, ready to run with `samples` for each event and `draws` injections."""

    config: Config
    instrument: Task
    injected: Campaign
    observed: Campaign
    samples: int
    draws: int

    @classmethod
    def of(cls, config: Config) -> SimulationPlan:
        """Check all that can be checked before any task runs."""
        catalog = config.catalog
        require_at_least("catalog", catalog, size=1, years=1e-6, rate=1e-6, seed=0)
        require_at_most("catalog", catalog, size=_MOST_EVENTS, years=_MOST_YEARS, rate=1e9)
        require_at_least("injections", config.injections, draws=1, seed=0)
        require_at_most("injections", config.injections, draws=_MOST_INJECTION_DRAWS)
        require_at_least("pe", config.pe, samples=2)
        require_at_most("pe", config.pe, samples=_MOST_SAMPLES)
        require_at_least("waveform", config.waveform, max_failures=0)
        require_at_most("pe", config.pe, effective_samples=_MOST_SAMPLES)
        rule = active_settings(DetectionRule, config.snr)
        settings = tasks.InstrumentSettings(
            _noise_curves(config.detectors),
            config.detectors.source == "asd",
            active_settings(Waveform, config.waveform),
            tuple(sorted(config.detectors.columns.items())),
        )
        samples = config.pe.effective_samples if config.pe.kind == "fast" else config.pe.samples
        samples = _DEFAULT_SAMPLES if samples is None else samples
        _pe_method(config, samples)
        check_simulation(settings, config)
        return cls(
            config,
            tasks.INSTRUMENT(settings),
            Campaign(_population(config, "injected"), rule, "injections", config.injections.seed),
            Campaign(_population(config, "simulated"), rule, "catalog", catalog.seed),
            samples,
            config.injections.draws or _DEFAULT_DRAWS,
        )

    @property
    def samples_key(self) -> str:
        """The config key that sets `samples`."""
        pe = self.config.pe
        if pe.kind == "fast" and pe.effective_samples != pe.samples:
            return "pe.effective_samples"
        return "pe.samples"

    async def injections(self, runner: Runner) -> Task:
        """The task whose tree holds `injections` and `summary`."""
        coarse, rule = (await runner.run(self.instrument)).scalars["coarse"], self.injected.rule
        quick = coarse and rule.kind == "analytic" and rule.prefilter != "none"
        shards = self._shards(self.injected, self.draws, _QUICK_SHARD if quick else CHUNK)
        collection = tasks.Collection(self.injected, self.config.waveform.max_failures)
        return tasks.INJECTIONS(collection, *shards)

    async def events(self, runner: Runner) -> Task:
        """The task whose tree holds `events`, `truth`, `instrument` and `summary`."""
        catalog = self.config.catalog
        if catalog.size is None and catalog.years is not None:
            found = await self._observe_for_a_time(runner)
            size = sum(found.values())
        else:
            size = catalog.size or _DEFAULT_SIZE
            found = await self._observe_until(runner, size)
        rate = None if catalog.size and catalog.years else catalog.rate
        failures = self.config.waveform.max_failures
        observation = tasks.Observation(self.observed, failures, size, rate, catalog.years)
        sources = [(shard, row) for shard, count in found.items() for row in range(count)][:size]
        method = _pe_method(self.config, self.samples)
        posteriors = [self._posterior(method, n, *source) for n, source in enumerate(sources)]
        await runner.run(truth := tasks.CATALOG(observation, self.instrument, *found))
        return tasks.EVENTS((self.config.pe.kind, self.observed.population), truth, *posteriors)

    def _posterior(self, method: Method | None, number: int, shard: Task, row: int) -> Task:
        if method is None:
            event = tasks.Event(self.observed, row, self.samples)
            return tasks.APPROXIMATE_PE(event, self.instrument, shard)
        approximant = self.config.pe.waveform or self.config.waveform.approximant
        mock = MockEvent(self.observed, row, method, approximant, number)
        return tasks.STRAIN_PE(mock, self.instrument, shard)

    def _shards(self, campaign: Campaign, draws: int, size: int) -> list[Task]:
        return [
            tasks.SHARD(tasks.Shard(campaign, start, min(start + size, draws)), self.instrument)
            for start in range(0, draws, size)
        ]

    async def _found_among(self, runner: Runner, draws: int) -> dict[Task, int]:
        """The catalog's shards up to `draws`, with the number that each finds."""
        shards = self._shards(self.observed, draws, CHUNK)
        commits = await runner.run_all(shards)
        return {task: commit.scalars["found"] for task, commit in zip(shards, commits, strict=True)}

    async def _observe_for_a_time(self, runner: Runner) -> dict[Task, int]:
        expected = self.config.catalog.rate * self.observed.population.mergers_per_unit_rate()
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
        """The fewest shards that find `size` events."""
        shards = 1
        while (
            total := sum((found := await self._found_among(runner, shards * CHUNK)).values())
        ) < size:
            if shards * CHUNK * size > _MOST_CATALOG_DRAWS * (total + 5):
                raise InputError(
                    f"only {total} of {shards * CHUNK} sources were found, so catalog.size={size} "
                    f"would take over {_MOST_CATALOG_DRAWS:.0e} draws; lower it or snr.threshold"
                )
            shards = min(ceil(shards * size / max(total, 1)), 8 * shards)
        while total - (last := found[next(reversed(found))]) >= size:
            total -= last
            found.popitem()
        return found


def _pe_method(config: Config, samples: int) -> Method | None:
    """None stands for `pe=approximate`, which needs no strain."""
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


def _population(config: Config, name: str) -> Population:
    """The population `model.simulated` or `model.injected`."""
    return build_population(config.model, name, config.catalog.years or _DEFAULT_YEARS)
