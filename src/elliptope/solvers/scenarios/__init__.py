"""What a stress test asks for, as constraints, and how much of it is possible."""
