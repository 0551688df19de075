"""The LVK's hyperprior files mean what they mean to bilby, or are refused by file and line."""

from dataclasses import replace

import bilby
import numpy as np
import pytest
from gwpopulation.conversions import convert_to_beta_parameters
from scipy import stats

from experiments.errors import InputError
from experiments.sampling.nested.running import quiet_bilby
from experiments.studies.common.models import build_priors
from tests.support import GWTC3, GWTC4, Preset

SPINS = r"""
# Spins
mu_chi = Uniform(minimum=0, maximum=1, name='mu_chi', latex_label='$\\mu_{\\chi}$')
sigma_chi = Uniform(minimum=0, maximum=1/4, name='sigma_chi', boundary='reflective')
amax = 1
alpha_chi = Constraint(minimum=1, maximum=1e5, name='alpha_chi', latex_label='$\\alpha$')
beta_chi = Constraint(minimum=1, maximum=np.inf)
sigma_spin = TruncatedGaussian(mu=0.5, sigma=np.pi, minimum=0.1, maximum=np.inf)
"""


@pytest.fixture
def priors_of(tmp_path):
    def build(text, preset=GWTC3, **given):
        (tmp_path / "my.prior").write_text(text)
        config = replace(
            preset.config,
            priors=preset.config.priors | given,
            prior_file=str(tmp_path / "my.prior"),
            given=[f"priors.{name}" for name in given],
        )
        return build_priors(preset.model, config)

    return build


def assert_same_draws(ours, theirs, names):
    for name in names:
        assert stats.ks_2samp(ours[name], theirs[name]).pvalue > 1e-3, name


def test_constraints_and_arithmetic_give_bilbys_draws(priors_of, tmp_path):
    ours = priors_of(SPINS).draw(GWTC3.model, np.random.default_rng(0), 5000)
    quiet_bilby().core.utils.random.seed(0)
    theirs = bilby.core.prior.PriorDict(
        str(tmp_path / "my.prior"),
        conversion_function=lambda point: convert_to_beta_parameters(point)[0],
    )
    assert_same_draws(ours, theirs.sample(5000), ["mu_chi", "sigma_chi", "sigma_spin"])


def test_a_dirichlet_prior_gives_bilbys_draws(priors_of):
    lines = [f"lam_{n} = DirichletElement(order={n}, n_dimensions=3, label='lam_')" for n in (0, 1)]
    ours = priors_of("\n".join(lines), GWTC4).draw(GWTC4.model, np.random.default_rng(0), 5000)
    quiet_bilby().core.utils.random.seed(0)
    theirs = bilby.core.prior.DirichletPriorDict(3, "lam_").sample(5000)
    assert_same_draws(ours, theirs, ["lam_0", "lam_1"])
    with pytest.raises(InputError, match="line 1: lam_0 is part of a Dirichlet"):
        priors_of(lines[0], GWTC4)


def test_each_spin_may_have_its_own_lines(priors_of):
    preset = Preset("independent_spins")
    text = "amax_1 = 1.0\namax_2 = DeltaFunction(peak=1)\nbeta_chi_2 = Constraint(1, 1e5)"
    assert priors_of(text, preset) == preset.priors


@pytest.mark.parametrize(
    ("text", "ends"),
    [
        ("1/4  # a comment", (0.25, 0.25)),
        ("np.sqrt(4)", (2, 2)),
        (r"Uniform(-np.pi / 2, 2**3 + 1, 'alpha', '$\xi_{\max}$', None)", (-np.pi / 2, 9)),
        ("Normal(0, numpy.log(10))", (-np.inf, np.inf)),
    ],
)
@pytest.mark.filterwarnings("error")
def test_numbers(priors_of, text, ends):
    ranges = {name: ends for name, *ends in priors_of(f"alpha = {text}").ranges}
    assert ranges["alpha"] == pytest.approx(ends)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("amax = 0.8", "spins always reach 1"),
        ("amax = Uniform(0, 1)", "spins always reach 1"),
        ("alpha_chi = Constraint(minimum=2, maximum=1e5)", r"would remove \d\d\.\d+% of the prior"),
        ("beta_chi = Constraint(minimum=1, maximum=10)", "would remove"),
        ("alpha_chi = Constraint(minimum=0, maximum=1e5)", "shapes below 1"),
        ("alpha_chi = Constraint(minimum=1)", "needs a minimum and a maximum"),
        ("mmax = Constraint(minimum=50, maximum=100)", "would remove 28"),
        ("chi_eff = Constraint(-1, 1)", "no quantity of this model"),
        ("alpha_chi = Uniform(1, 5)", "not a parameter"),
        ("rate = LogUniform(0.1, 1e3)", "remove the line"),
        ("mmax = Uniform(30, 300)", "reaches outside"),
        ("sigma_chi = 0.2", "$"),
        ("alpha = Uniform(0, np.inf)", "not a proper"),
        ("alpha = Uniform(0, 1/0)", "division by zero"),
        ("alpha = Uniform(0, 9**9**9**9)", "range"),
        ("alpha = Uniform(0, open('made', 'w'))", r"open\(.* is not a number"),
        ("alpha = Cauchy(0, 1)", "Cauchy is not among them"),
        ("alpha = ConditionalUniform(condition_func='f', minimum=0, maximum=1)", "one of bilby's"),
        ("alpha = nan", "must be a finite number"),
    ],
)
def test_a_line_that_cannot_be_honoured_is_named(priors_of, line, message):
    with pytest.raises(InputError, match=rf"my\.prior, line 2: {line.split()[0]}.*{message}"):
        priors_of(f"beta = 1\n{line}")


def test_the_command_line_wins(priors_of):
    text = "lamb = Uniform(-1, 1)\nalpha = 2\nbeta = 1\nrate = LogUniform(1, 10)"
    for lamb in (0, 3):
        ranges = priors_of(text, lamb=lamb, beta=None, rate=None).ranges
        assert {("lamb", lamb, lamb), ("alpha", 2, 2), ("beta", 1, 1)} <= set(ranges)
    ranges = priors_of("fmass3 = 2", Preset("spline"), **{"fmass*": [0, 1]}).ranges
    assert ("fmass3", 0, 1) in ranges
