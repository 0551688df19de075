kind: gwpopulation
