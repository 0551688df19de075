"""Where Monte Carlo error starts to matter. Fits and reports judge by the same limits."""

#: The largest error statistic that arXiv:2509.07221 recommends, in bits.
MAX_ERROR = 0.2
#: A cut's bite is the share of the posterior that a limit this much lower would remove.
TIGHTER_CUT = 0.9
#: A Bayes factor is checked under a limit this much higher: from the variance of 1 that the LVK
#: allows to the 4 of arXiv:2510.06220.
LOOSER_CUT = 4.0
#: A cut that bites more than this shapes the posterior.
NOTABLE_SHARE_AT_CUT = 0.1
#: More expected events than this beyond the injections' range shift ln L noticeably.
MOST_UNCOVERED = 0.5
