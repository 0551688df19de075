# The fitted model, at model.simulated.
kind: model
