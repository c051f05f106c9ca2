"""ungrid for sktime."""
