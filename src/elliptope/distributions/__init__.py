"""Laws of random correlation matrices, and the engine that draws from them."""
