"""The defaults of a simulation, which the classes here and the command line's schema share.

They are those of Sec. II.4 and Appendices A and B of arXiv:2510.06220. This module imports
nothing, so that reading a configuration stays quick.
"""

APPROXIMANT = "IMRPhenomXP"
#: In Hz: the ends of the analysed band, and the frequency at which the spins are defined.
F_LOW = 20.0
F_HIGH = 1024.0
F_REFERENCE = 20.0
#: LAL's number for the next-to-next-to-leading-order precession angles of IMRPhenomXP.
PRECESSION_VERSION = 104

SNR_THRESHOLD = 11.0
SNR_STATISTIC = "complex"
PREFILTER = "safe"

#: Mergers per Gpc^3 and year at redshift zero.
LOCAL_RATE = 15.4
