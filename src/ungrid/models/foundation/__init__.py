"""Pretrained forecasters. `base` is the one path; each other model module holds its quirks."""
