"""Van der Brug (2025), figures 2.3 to 2.6 and 4.1, tables 2.3 to 2.6 and A.1: matrices with a fixed average.

Corrections: the lengths follow equation 2.7, since equation 2.8 and algorithm 2 are misprinted. The entries of
table 2.4 do have a known law. Tables 2.6 and A.1 state no average; 0.6 fits them.
"""

import timeit

import numpy as np
from common import THREE, Example, entries, fit_beta, moments, panels, show
from scipy import stats

import elliptope as el

example = Example(__doc__)
count = example.size(200_000, 1000)

figure, top, bottom = panels("3333", "3333", width=3, height=2.9)
for average, above, aside in zip([-0.4, 0, 0.4, 0.8], top, bottom, strict=True):
    stack = el.Tuitman(3, average).sample(1000, rng=1)
    el.plot.elliptope(stack, averages=average, labels=THREE, view=(35.3, 45), ax=above).set_title(f"average {average}")
    el.plot.elliptope(stack, averages=average, labels=THREE, ax=aside)
example.save(figure, "thesis_2_3_slices")

draws = {average: el.Tuitman(3, average).sample(count, rng=seed) for seed, average in enumerate([-0.2, 0, 0.4, 0.8])}
figure, top, bottom = panels("2222", "2222")
for (average, stack), density, box in zip(draws.items(), top, bottom, strict=True):
    el.plot.marginals(stack, labels=THREE, bins=30, ax=density).set_title(f"average {average}")
    el.plot.boxes(stack, labels=THREE, ax=box)
example.save(figure, "thesis_2_4_2_5_marginals")

tests = []
for average, stack in draws.items():
    entry, length = stack[:1000, 0, 1], np.sqrt(3 + 6 * average)
    beta, uniform = fit_beta(entry), stats.uniform(entry.min(), np.ptp(entry))
    exact = stats.uniform(abs(length - 1), min(2, length + 1) - abs(length - 1))  # The law of l, where C12 = l²/2 - 1.
    row = {"average": average, "a": beta.args[0], "b": beta.args[1]}
    for name, values, law in [
        ("Beta", entry, beta),
        ("uniform", entry, uniform),
        ("exact", np.sqrt(2 + 2 * entry), exact),
    ]:
        row[f"p, {name}"] = f"{stats.kstest(values, law.cdf).pvalue:.1e}"
    tests.append(row)
show("Table 2.4: Beta fits to C12 and Kolmogorov-Smirnov tests, on 1000 draws", tests)
show("Table 2.5", [{"average": average, **moments(stack)} for average, stack in draws.items()])
show("Tables 2.6 and A.1: correlations between entries", entries(el.Tuitman(5, 0.6).sample(count, rng=5)).corr())

figure, top, bottom = panels("22", "22", width=5, height=3.3)
for row, law in [(top, el.Tuitman), (bottom, el.FixedAverage)]:
    for ax, average in zip(row, [-0.2, 0.4], strict=True):
        el.plot.marginals(law(5, average).sample(count, rng=6), labels=range(1, 6), bins=40, ax=ax)
        ax.set_title(f"{law.__name__}(5, {average})")
example.save(figure, "thesis_2_6_five_variables")

figure, [aside, edge, flat] = panels("332", width=3.7, height=3.5)
stack = el.FixedAverage(3, (0.15, 0.25)).sample(count, rng=7)
el.plot.elliptope(stack[:1000], averages=[0.15, 0.25], labels=THREE, view=(25, 10), ax=aside)
el.plot.elliptope(stack[:1000], averages=[0.15, 0.25], labels=THREE, view=(10, -55), ax=edge)
el.plot.averages(stack, bins=20, ax=flat)
example.save(figure, "thesis_4_1_interval")


def milliseconds(dim, average):
    if average < el.average_bounds(dim)[0]:
        return np.nan
    law = el.Tuitman(dim, average)
    return 1000 * min(timeit.repeat(lambda: law.sample(20, workers=1), number=1, repeat=3)) / 20


averages, dims = [-0.25, -0.1, 0, 0.2, 0.4, 0.6, 0.8], example.size([5, *range(10, 101, 10)], [5, 10])
times = [{"average": f"{average}", **{dim: milliseconds(dim, average) for dim in dims}} for average in averages]
show("Table 2.3: milliseconds per matrix on this computer, by dimension", times, decimals=4)
