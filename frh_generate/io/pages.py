"""What every page shares: escaping templates, and a way into notebooks."""

import html
from functools import cache
from typing import Any

GENERATOR = '<meta name="generator" content="frh-generate">'  # in base.html


@cache
def _templates(package: str) -> Any:
    from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

    loader = ChoiceLoader([PackageLoader(package), PackageLoader(str(__package__))])
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return templates


def render(package: str | None, template: str, **values: Any) -> str:
    """A template from the `templates` folder of `package`. It can extend base.html."""
    return _templates(str(package)).get_template(f"{template}.html").render(values)


class Page:
    """A result that shows itself in a notebook."""

    def to_html(self) -> str:
        """One self-contained page."""
        raise NotImplementedError

    def _repr_html_(self) -> str:
        # In a frame of its own, the page's styles and script meet neither the notebook's nor another page's.
        style = "width: 100%; height: 26rem; border: 0; resize: vertical"
        frame = f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.to_html())}"></iframe>'
        return f"<div>{frame}</div>"
