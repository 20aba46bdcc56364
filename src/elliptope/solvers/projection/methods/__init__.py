"""The methods that a plan chooses from. Each takes a task and returns an outcome."""
