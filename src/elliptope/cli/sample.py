"""The laws of ``elliptope sample``. Each one's module is loaded only when it is called."""

from cyclopts import App

app = App(name="sample", help="Draw random correlation matrices.")
for name, module, summary in [
    ("fixed-average", "sample_laws", "Uniform or LKJ, with exactly this average correlation."),
    ("lkj", "sample_laws", "Density proportional to det^(eta - 1); uniform by default."),
    ("gram", "sample_laws", "Inner products of random unit vectors."),
    ("cvine", "sample_laws", "Independent Beta partial correlations."),
    ("fixed-expectation", "sample_laws", "Every entry has this mean and, if given, this sd."),
    ("tuitman", "sample_laws", "A fixed average through random partial-sum lengths; for few variables."),
    ("graph-projection", "sample_graphs", "Zero off a graph, with strong correlations on its edges."),
    ("graph-lkj", "sample_graphs", "Uniform or LKJ, among the matrices that are zero off a graph."),
    ("diagonal-dominance", "sample_graphs", "Zero off a graph, by a dominant diagonal; weak correlations."),
    ("partial-orthogonal", "sample_graphs", "Zero off a graph, by a partial Gram-Schmidt pass."),
    ("constrained-lkj", "sample_constrained", "Uniform or LKJ, given known entries and bounds."),
    ("around", "sample_constrained", "Sampling noise around a matrix."),
    ("spectrum", "sample_constrained", "With given eigenvalues."),
]:
    app.command(f"elliptope.cli.{module}:{name.replace('-', '_')}", name=name, help=summary)
