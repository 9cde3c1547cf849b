"""What lets a person take part."""
