"""What operators look at: the page, the report, metrics and health."""
