"""The SQL for outcome handlers: which are declared, and the runs that effects owe them."""
