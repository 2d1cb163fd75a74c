"""The statements behind `once`, jobs, tools, the middleware and the inbox."""
