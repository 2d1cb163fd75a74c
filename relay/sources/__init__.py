"""Where effects come from: logs that are consumed into cursors."""
