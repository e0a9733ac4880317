"""Where experience waits to be learned from, and the minibatches that are drawn from it."""
