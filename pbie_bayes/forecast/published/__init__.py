"""PBIE Pro exactly as published."""
