kind: analytic
