"""Linear algebra: plain operations for any array library, and compiled ones for stacks."""
