"""What is refused, or announced, while a simulation is planned."""

import numpy as np
import pytest

from experiments.config import Config
from experiments.errors import InputError
from experiments.simulation.detection import DetectionRule
from experiments.simulation.waveforms import Waveform
from experiments.studies.common.mocks.checks import check_simulation
from experiments.studies.common.mocks.task_configs import InstrumentSettings, SourceShard
from experiments.studies.common.mocks.tasks import INSTRUMENT, SHARD
from orchestrator import InputFile
from tests.simulated import campaign
from tests.support import run_command

LIGO = "aLIGO175MpcT1800545"


def instrument(site="H1", curve=LIGO, columns=(), **waveform):
    return InstrumentSettings(((site, curve),), True, Waveform(**waveform), columns)


def check(settings, pe="approximate", analysed_with=None, study="pe"):
    config = Config()
    config.study.kind, config.snr.kind = study, "analytic"
    config.pe.kind, config.pe.waveform = pe, analysed_with
    check_simulation(settings, config)


@pytest.mark.parametrize(
    ("settings", "pe", "message"),
    [
        (instrument("X9"), (), "unknown detector X9"),
        (instrument("A1"), (), "unknown detector A1"),
        (instrument(f_low=5), (), "raise waveform.f_low to 9"),
        (instrument(columns=(("H1", 3),)), (), "H1 is not a site with a noise file"),
        (instrument(approximant="IMRPhenomQ"), (), "waveform.approximant: 'IMRPhenomQ'"),
        (instrument(approximant="IMRPhenomXP_v2"), (), "'IMRPhenomXP_v2' is not one"),
        (instrument(approximant="IMRPhenomPv2_NRTidal"), (), "LAL crashes"),
        (instrument(precession_version=555), (), "cannot generate.*precession_version=555"),
        (instrument(), ("fast", "IMRPhenomQ"), "pe.waveform: 'IMRPhenomQ'"),
        (instrument(), ("fast", "IMRPhenomXHM"), "pe.waveform: pe=fast cannot serve"),
        (instrument("I1"), ("bilby",), "bilby has no detector I1"),
    ],
)
def test_what_cannot_work_is_refused(settings, pe, message, capfd):
    with pytest.raises(InputError, match=message):
        check(settings, *pe)
    assert capfd.readouterr() == ("", "")


def test_higher_modes_pass_where_pe_fast_does_not_analyse_with_them(capfd):
    higher = instrument(approximant="IMRPhenomXHM")
    check(higher, "bilby")
    check(higher, "fast", "IMRPhenomXP")
    check(higher, "fast", study="injections")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("text", "message"),
    [("a list of events", "no table"), ("30 1e-23\n2000 1e-23", "covers 30 to 2000 Hz")],
)
def test_an_unusable_noise_file_is_refused(tmp_path, text, message):
    (tmp_path / "curve.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        check(instrument(curve=InputFile.at(tmp_path / "curve.txt")))


def test_the_slow_path_is_announced_once_and_forecast(capfd):
    slow = instrument(approximant="TaylorF2", f_low=10)
    check(slow)
    check(slow)
    assert capfd.readouterr().err.count("Note: TaylorF2 gives SNRs on a coarse") == 1
    shard, seconds = SourceShard(campaign(prefilter="none"), 0, 50_000), {}
    for settings in (instrument(f_low=10), slow):
        estimate = INSTRUMENT.estimate(settings)
        seconds[estimate.scalars["coarse"]] = SHARD.estimate(shard, estimate).seconds
    assert seconds[False] > 10 * seconds[True]


@pytest.mark.parametrize("value", [np.nan, np.inf, -1, 10**12])
@pytest.mark.parametrize("key", ["f_low", "f_high", "f_reference", "precession_version"])
def test_every_number_of_the_waveform_and_the_rule_has_limits(key, value):
    with pytest.raises(InputError, match=f"waveform.{key}"):
        Waveform(**{key: value})
    with pytest.raises(InputError, match=r"snr\.threshold"):
        DetectionRule(threshold=value)


def test_a_dry_run_is_refused_too(tmp_path):
    result = run_command(tmp_path, "study=injections", "detectors.ligo=aplus", "dry_run=true")
    assert result.returncode == 2
    assert "LAL has no noise curve 'aplus'" in result.stderr
