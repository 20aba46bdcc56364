"""The ``elliptope`` command. Its modules load numerical libraries only when a command runs."""
