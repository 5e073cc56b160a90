"""What is behind the review page."""
