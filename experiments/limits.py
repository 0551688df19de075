"""Limits and defaults that several packages share, and that the config needs without those."""

#: The limit on the variance of ln L that the LVK's population analyses use.
DEFAULT_MAX_VARIANCE = 1.0
#: The largest error statistic that arXiv:2509.07221 recommends, in bits.
MAX_ERROR = 0.2
#: A posterior's share at the cut is the part that this multiple of the limit would remove.
TIGHTER_CUT = 0.9
#: A Bayes factor is checked under this multiple of the limit: from the variance of 1 that the LVK
#: allows to the 4 of arXiv:2510.06220.
LOOSER_CUT = 4.0
#: With a larger share at the cut than this, the cut shapes the posterior. It is a judgement.
NOTABLE_SHARE_AT_CUT = 0.1
#: Each expected event beyond the injections' range shifts ln L by about 1. This many do so by as
#: much as moving one standard deviation from the peak.
MOST_UNCOVERED = 0.5
#: A gap between injections of over this many days is a break between observing runs.
BREAK_DAYS = 7.0
#: The cosmology wherever none is named.
DEFAULT_COSMOLOGY = "Planck15"
