"""A trial of a waveform on a few ordinary binaries, which shows whether and how it can be used."""

import pickle
import subprocess
import sys
import time
from dataclasses import dataclass

import numpy as np

from experiments.errors import InputError, setting
from experiments.simulation.network import Network
from experiments.simulation.optimal_snr import coarse_snrs, segment_snrs
from experiments.simulation.snr_bound import aligned_sources
from experiments.simulation.waveforms import Waveform, quiet_lal, rows_of

# Half of the 0.1% to which the SNRs are checked against bilby's.
_AGREEMENT = 5e-4
# From a long signal to one of which only the merger is in the band.
_TOTAL_MASSES = np.array([12.0, 40.0, 110.0, 250.0])
# The two light binaries are left out where their segments have more frequencies than this.
_MOST_FREQUENCIES = 2**18
# Several other approximants of LAL end the process with a segmentation fault.
_NEVER_CRASH = (
    "IMRPhenomD",
    "IMRPhenomHM",
    "IMRPhenomPv2",
    "IMRPhenomXAS",
    "IMRPhenomXHM",
    "IMRPhenomXO4a",
    "IMRPhenomXP",
    "IMRPhenomXPHM",
    "IMRPhenomXPNR",
    "TaylorF2",
)


@dataclass(frozen=True)
class WaveformTrial:
    """What trying a waveform in a network has shown.

    Attributes
    ----------
    coarse_error
        The largest relative error of an SNR from a coarse frequency grid. It is NaN if LAL does
        not give the waveform at chosen frequencies.
    one_harmonic
        See `Waveform.has_one_harmonic`.
    snr
        The network SNR of a binary of 110 solar masses at 1 Mpc, a measure of sensitivity.
    seconds_per_frequency
        The CPU time of a waveform on a whole segment, over the number of its frequencies.
    """

    coarse_error: float
    one_harmonic: bool
    snr: float
    seconds_per_frequency: float

    @property
    def coarse(self) -> bool:
        """Whether SNRs can come from a coarse frequency grid."""
        return self.coarse_error <= _AGREEMENT


def try_waveform(network: Network, waveform: Waveform) -> WaveformTrial:
    """Generate a few binaries on both kinds of frequency grid.

    Raises
    ------
    InputError
        If LAL does not know the approximant, or generates none of the binaries.
    """
    sources = aligned_sources(_TOTAL_MASSES, 0.7, 0.4, 0.2, theta_jn=0.8)
    sizes = waveform.frequency_count(sources)
    tried = (sizes <= _MOST_FREQUENCIES) | (_TOTAL_MASSES > 100)
    sources = rows_of(sources, tried)
    patterns = np.full((tried.sum(), len(network.names), 2), 0.5)
    with quiet_lal():
        started = time.thread_time()
        exact = segment_snrs(network, waveform, sources, patterns)
        seconds = time.thread_time() - started
        if not (works := (exact > 0).all(axis=1)).any():
            raise _cannot_generate(waveform, "cannot generate")
        quick = coarse_snrs(network, waveform, sources, patterns)
        one_harmonic = waveform.has_one_harmonic()
    return WaveformTrial(
        coarse_error=float(np.abs(quick[works] / exact[works] - 1).max()),
        one_harmonic=one_harmonic,
        snr=float(np.linalg.norm(exact[-2])),
        seconds_per_frequency=seconds / float(sizes[tried].sum()),
    )


def try_waveform_safely(network: Network, waveform: Waveform) -> WaveformTrial:
    """Do as `try_waveform` does, in a process of its own unless the approximant never crashes."""
    if waveform.approximant in _NEVER_CRASH:
        return try_waveform(network, waveform)
    waveform.require_known()
    program = f"from {__name__} import _answer_parent; _answer_parent()"
    child = subprocess.run(
        [sys.executable, "-c", f"import sys; sys.path[:] = {sys.path!r}; {program}"],
        input=pickle.dumps((network, waveform)),
        capture_output=True,
    )
    if child.returncode < 0:
        raise _cannot_generate(waveform, "crashes when it generates")
    if child.returncode:
        raise RuntimeError(child.stderr.decode(errors="replace"))
    trial = pickle.loads(bytes.fromhex(child.stdout.split()[-1].decode()))
    if trial is None:
        raise _cannot_generate(waveform, "cannot generate")
    return trial


def _answer_parent() -> None:
    """Run the trial that the parent process asks for. None says that no binary was generated."""
    try:
        trial = try_waveform(*pickle.load(sys.stdin.buffer))
    except InputError:
        trial = None
    # As one last word, since LAL prints here too.
    print(f"\n{pickle.dumps(trial).hex()}")


def _cannot_generate(waveform: Waveform, verb: str) -> InputError:
    names = ["f_low", "f_high", "f_reference"]
    if waveform.takes_precession_version:
        names.append("precession_version")
    settings = ", ".join(f"{setting(Waveform, name)}={getattr(waveform, name):g}" for name in names)
    return InputError(
        f"LAL {verb} {waveform.approximant} for ordinary binary black holes with {settings}; it "
        "may need other settings, or data files"
    )
