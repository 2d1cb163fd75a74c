"""Settling doubt: lookups, restores, failovers and copies of the database."""
