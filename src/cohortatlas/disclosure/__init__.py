"""Disclosure control: small counts are suppressed, and all others rounded.

This is the only package that knows a threshold. Methods declare who is behind their findings, and
the report's tables, sentences and figures are made from what comes out of here.
"""
