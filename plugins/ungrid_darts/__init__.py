"""ungrid for darts."""
