"""Van der Brug (2025), figures 1.1, 2.1 and 2.2 and table 2.2: the elliptope, and matrices from unit vectors.

Correction: unit vectors in p dimensions give LKJ(1/2), which favours the boundary. Uniform draws need p + 1.
"""

import numpy as np
from common import THREE, Example, moments, panels, show

import elliptope as el

example = Example(__doc__)
count = example.size(200_000, 1000)

figure, top, bottom = panels("33", "33", width=4.6, height=4.4)
for upper, lower, view in zip(top, bottom, [(18, -32), (40, -70)], strict=True):
    el.plot.elliptope(slices=[-0.8, -0.4, 0, 0.4, 0.8], labels=THREE, view=view, ax=upper)
    el.plot.elliptope(averages=[-0.4, -0.2, 0, 0.2, 0.4, 0.8], labels=THREE, view=(view[0], -view[1] - 50), ax=lower)
example.save(figure, "thesis_1_1_slices")

laws = {"unit vectors in 3 dimensions": el.Gram(3), "in 4 dimensions": el.Gram(3, rank=4), "uniform": el.LKJ(3)}
draws = {name: law.sample(count, rng=seed) for seed, (name, law) in enumerate(laws.items())}
gram = draws["unit vectors in 3 dimensions"]
figure, [first, second, flat, determinants] = panels("3322", width=3.5, height=3.4)
el.plot.elliptope(gram[:1000], labels=THREE, ax=first)
el.plot.elliptope(gram[:1000], labels=THREE, view=(35.3, 45), ax=second)
el.plot.marginals(gram, labels=THREE, bins=30, ax=flat).set_ylim(0, 0.9)
for (name, stack), dashes in zip(draws.items(), ["-", "-", ":"], strict=True):
    determinants.hist(np.linalg.det(stack), 30, density=True, histtype="step", label=name, linestyle=dashes, lw=1.5)
determinants.set(xlabel="determinant", ylabel="density")
determinants.legend(fontsize="small", frameon=False)
example.save(figure, "thesis_2_1_unit_vectors")
show("Table 2.2 (exactly: mean 0, variance 1/3, no correlation)", [moments(gram)])
show("Mean determinant", [{name: np.linalg.det(stack).mean() for name, stack in draws.items()}])

vectors = el.Tuitman(3, 0.5).sample_cholesky(rng=4)
sums = np.vstack([np.zeros(3), vectors.cumsum(axis=0)])
figure, [ax] = panels("3", width=5, height=4.4)
ax.quiver(*sums[:3].T, *vectors.T, color="#0072B2", arrow_length_ratio=0.12)
ax.quiver(0, 0, 0, *sums[3], color="#D55E00", arrow_length_ratio=0.05)
for name, place in zip(["t1", "t2", "t3", "u3"], [*(sums[:3] + vectors / 2), sums[3] / 2], strict=True):
    ax.text(
        *place + np.array([0, 0, 0.08] if name in ("t1", "u3") else [0.1, 0, -0.12]),
        name,
        color="#0072B2" if name[0] == "t" else "#D55E00",
    )
ax.set(xlim=(0, 2.5), ylim=(0, 1), zlim=(0, 1), xticks=[0, 1, 2], yticks=[0.5], zticks=[0.5, 1], aspect="equal")
ax.set_title(f"Average 0.5: the sum has length {np.linalg.norm(sums[3]):.3f} = √6")
example.save(figure, "thesis_2_2_vectors")
