"""The statements for operators' queries and actions."""
