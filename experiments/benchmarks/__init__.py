"""Speed measurements beside other libraries. Internal."""
