"""The template engine of the report's pages and the app's."""

import jinja2


def templates_of(package: str) -> jinja2.Environment:
    """Text is escaped, and an unknown name is an error."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
