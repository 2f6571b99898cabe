"""Finds each document's id and text among its fields."""
