"""Converts a wrapped call's arguments, result or rejection to stored JSON, and back."""
