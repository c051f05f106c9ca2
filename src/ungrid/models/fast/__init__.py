"""Models for irregular data that train in seconds, without torch."""
