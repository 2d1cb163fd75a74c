"""Upgrades our tables, and keeps the application's own migrations away from them."""
