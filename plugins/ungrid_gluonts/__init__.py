"""ungrid for gluonts."""
