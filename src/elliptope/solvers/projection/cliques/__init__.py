"""Problems whose graph or known pattern splits into small cliques."""
