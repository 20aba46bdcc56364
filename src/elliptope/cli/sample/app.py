"""The laws of ``elliptope sample``. Each one's module is loaded only when it is called."""

from cyclopts import App

app = App(name="sample", help="Draw random correlation matrices.")
for name, module, summary in [
    ("fixed-average", "sectors", "Uniform or LKJ, with exactly this average correlation, overall or by group."),
    ("factor", "sectors", "A random factor model, with sectors if you wish."),
    ("lkj", "laws", "Density proportional to det^(eta - 1); uniform by default."),
    ("gram", "laws", "Inner products of random unit vectors."),
    ("cvine", "laws", "Independent Beta partial correlations."),
    ("fixed-expectation", "laws", "Every entry has this mean and, if given, this sd."),
    ("tuitman", "laws", "A fixed average through random partial-sum lengths; for few variables."),
    ("graph-projection", "graphs", "Zero off a graph, with strong correlations on its edges."),
    ("graph-lkj", "graphs", "Uniform or LKJ, among the matrices that are zero off a graph."),
    ("diagonal-dominance", "graphs", "Zero off a graph, by a dominant diagonal; weak correlations."),
    ("partial-orthogonal", "graphs", "Zero off a graph, by a partial Gram-Schmidt pass."),
    ("constrained-lkj", "constrained", "Uniform or LKJ, given known entries and bounds."),
    ("around", "constrained", "Sampling noise around a matrix."),
    ("spectrum", "constrained", "With given eigenvalues."),
]:
    app.command(f"elliptope.cli.sample.{module}:{name.replace('-', '_')}", name=name, help=summary)
