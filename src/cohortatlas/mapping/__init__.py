"""Laying patients out in two dimensions, and placing others among them."""
