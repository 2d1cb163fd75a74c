"""Code that several types of destination share. Nothing here is a type itself."""
