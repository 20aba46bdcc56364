"""Random graphs with an exact number of edges, and how elliptope reads a graph."""
