"""One HTML page that loads nothing and runs no script."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from tidegate.cli._views.page import Page


def render(page: Page) -> str:
    """The page with every row. Long tables scroll."""
    templates = Environment(
        loader=PackageLoader("tidegate.cli._formats"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["css_percent"] = "{:.2%}".format
    return templates.get_template("page.html").render(page=page)
