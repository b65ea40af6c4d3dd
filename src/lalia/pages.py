"""HTML from the package's templates, in which every value stays text."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("lalia", "."), autoescape=True, undefined=StrictUndefined, auto_reload=False
    )
