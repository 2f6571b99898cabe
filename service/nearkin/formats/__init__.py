"""Reads uploads and writes exports."""
