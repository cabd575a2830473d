"""Opening and drawing pictures."""
