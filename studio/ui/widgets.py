"""Gradio components whose insides are the scripts in `assets/js`, and HTML from templates."""

import html
import json
from typing import Any

import gradio as gr

from studio.reports.templates import TEMPLATES
from studio.ui.wording import in_page_words

# The template stays static, since a change to it would throw the widget's state away.
LOADER = """
const events = %(events)s;
const files = ["/nadir/assets/js/%(module)s.js", "/nadir/assets/js/press.js"];
Promise.all(files.map((file) => import(file))).then(([module, { afterPress }]) => {
    const widget = module.mount(element.querySelector(".nadir"), trigger);
    const show = () => {
        const value = props.value;
        if (value) afterPress(() => widget.show(JSON.parse(value)));
    };
    watch("value", show);
    show();
});
"""


class Widget:
    """`assets/js/<module>.js` exports `mount(root, trigger)`, whose result can `show` a value."""

    def __init__(self, module: str, name: str, events: tuple[str, ...] = ()):
        self.component = gr.HTML(
            "",
            html_template='<div class="nadir"></div>',
            js_on_load=LOADER % {"module": module, "events": json.dumps(events)},
            apply_default_css=False,
            elem_id=name,
            elem_classes="widget",
        )

    def showing(self, **value: Any) -> dict[Any, Any]:
        """As a handler's result. `<` is escaped only so that Gradio does not warn of scripts."""
        return {self.component: json.dumps(value, allow_nan=False).replace("<", "\\u003c")}


def render(template: str, **values: Any) -> str:
    return TEMPLATES.get_template(template).render(**values)


def warn(text: str) -> None:
    gr.Warning(html.escape(in_page_words(text)), duration=15, title="That did not work")


def note(text: str) -> None:
    gr.Info(html.escape(in_page_words(text)), duration=15, title="Note")


def tell(text: str) -> None:
    gr.Info(html.escape(text), duration=6, title="Done")
