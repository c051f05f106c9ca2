"""What this plugin offers to ungrid."""
