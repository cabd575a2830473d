"""Configs: the schema of their keys, and how a file and the flags become one."""
