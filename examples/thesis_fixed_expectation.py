"""Van der Brug (2025), figures 3.5 to 3.9: matrices whose entries have a fixed expectation.

Correction: no Beta shapes reach expectation 0.8 with a = 1, or 0.4 with a = 0.1. The thesis's minimiser hid that,
and its shapes miss the target. Those two panels use the printed shapes, and the last column the default rule.
"""

from common import THREE, Example, panels, show

import elliptope as el

example = Example(__doc__)
count = example.size(200_000, 1000)
PRINTED = {(0.8, 1): [(1, 1 / 9), (1, 0.001)], (0.4, 0.1): [(0.1, 3 / 70), (0.1, 0.0014)]}


def law_and_title(expectation, a):
    title = f"expectation {expectation}, " + ("default rule" if a is None else f"a = {a}")
    try:
        return el.FixedExpectation(3, expectation, beta_a=a), title
    except el.InfeasibleError:
        law = el.CVine(3, PRINTED[expectation, a], permute=True)
        return law, f"{title}\ninfeasible: the printed shapes give {law.mean()[0, 1]:.3f}"


for name, settings, layout in [
    ("3_5_3_6_expectations", [(-0.4, 1), (0, 1), (0.4, 1), (0.8, 1), (0.8, None)], ["33333", "22222"]),
    ("3_7_3_8_3_9_shapes", [(0.4, 0.1), (0.4, 1), (0.4, 2), (0.4, 10), (0.4, None)], ["33333", "22222", "22222"]),
]:
    figure, *rows = panels(*layout, width=2.9, height=2.8)
    table = []
    for (expectation, a), body, flat, *rest in zip(settings, *rows, strict=True):
        law, title = law_and_title(expectation, a)
        draws = law.sample(count, rng=1)
        el.plot.elliptope(draws[:1000], labels=THREE, ax=body).set_title(title, fontsize="medium")
        el.plot.pooled(draws, bins=40, ax=flat)
        for ax in rest:
            el.plot.averages(draws, target=expectation, bins=40, ax=ax).set_xlim(-0.55, 1.03)
        shapes = law.betas.round(3).tolist() if isinstance(law, el.FixedExpectation) else "infeasible"
        table.append({"expectation": expectation, "a": a, "mean of the draws": el.average_correlation(draws).mean()})
        table[-1]["shapes"] = shapes
    example.save(figure, f"thesis_{name}")
    show("The Beta shapes (a, b) of the two trees", table)
