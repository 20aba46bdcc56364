"""The convex problem behind `nearest` and the ranges: its form, its presolve, the plan and the proofs."""
