"""The SQL statements that store `once` calls, jobs, tool calls, HTTP requests and the inbox."""
