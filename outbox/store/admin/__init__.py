"""The SQL behind operators' queries and actions, the dashboard and audits."""
