"""Joining the application's transaction, with one module for each library."""
