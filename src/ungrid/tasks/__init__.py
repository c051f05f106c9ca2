"""How a set is cut: into parts, then into windows of context and targets."""
