"""What ships with ungrid. Each module here is a plugin, with the same hooks as any other."""
