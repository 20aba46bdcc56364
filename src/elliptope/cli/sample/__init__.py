"""``elliptope sample``: a command for each law, and the run that they share."""
