"""The machine under the mathematics: threads, random streams, Numba, memory, progress, devices and clusters."""
