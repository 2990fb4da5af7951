"""Attention: how a query reads a memory."""
