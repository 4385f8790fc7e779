"""Watch Lloyd's algorithm move four centres. Writes steps.png and steps.gif."""

import numpy as np

import fastkm
from fastkm import plot

rng = np.random.default_rng(0)
X = np.repeat([[0, 0], [5, 1], [1, 5], [6, 6]], 150, axis=0) + rng.normal(size=(600, 2))

history: list[fastkm.Step] = []
result = fastkm.fit(X, 4, init="first", tol=0, callback=history.append)
plot.save(plot.steps(X, history), "steps.png")
plot.save_steps_gif(X, history, "steps.gif")
print(result)
