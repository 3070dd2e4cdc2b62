"""Concepts as plain data, and their builders and files."""
