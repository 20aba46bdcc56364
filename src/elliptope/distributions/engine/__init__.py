"""What the laws are built on: their base classes, the blocks that a run is cut into, and variates."""
