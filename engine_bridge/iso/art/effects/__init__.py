"""What each skill looks like."""
