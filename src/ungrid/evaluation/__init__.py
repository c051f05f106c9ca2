"""Running models and scoring them: `evaluate`, `score` and their results."""
