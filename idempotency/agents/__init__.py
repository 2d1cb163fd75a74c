"""Keeps an AI agent's tool from acting twice when a call of it is repeated.

Use `tool` in an agent loop that you wrote. With a framework, use `once_tool` from that framework's
module.
"""
