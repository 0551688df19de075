# One posterior draw of a stored fit. Set run to the fit's name.
kind: fit
