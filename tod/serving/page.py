"""The Gradio page: the chat beside its state and database matches. All text is escaped, none is Markdown."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import gradio as gr
from fastapi import FastAPI, HTTPException

from tod.agent import Reply
from tod.agent.agent import MAX_CHARACTERS
from tod.corpus import Schema
from tod.corpus.dialogue import triples
from tod.corpus.tables import cell_values
from tod.serving.service import Service

_COLUMNS = 6
_CSS = """
#chat .log { height: max(280px, calc(100vh - 190px)); overflow-y: auto;
  display: flex; flex-direction: column-reverse; padding: 12px;
  border: 1px solid var(--border-color-primary); border-radius: 8px; }
#chat .html-container, .facts .html-container { padding: 0; }
#chat p { width: fit-content; max-width: 85%; margin: 0 0 10px; padding: 7px 12px; border-radius: 12px;
  background: var(--background-fill-secondary); border: 1px solid var(--border-color-primary);
  overflow-wrap: anywhere; font-size: 15px; }
#chat p.user { margin-left: auto; background: var(--color-accent-soft); }
.facts h3 { margin: 0 0 6px; font-size: 15px; }
.facts table { width: 100%; margin: 0; font-size: 13px; border: 0 !important; }
.facts tr { border: 0 !important; }
.facts th, .facts td { padding: 3px 8px !important; text-align: left; border: 0 !important;
  border-bottom: 1px solid var(--border-color-primary) !important; }
.facts tr.entity td { background: var(--color-accent-soft); }
"""


def mount_page(app: FastAPI, service: Service) -> None:
    schema = service.agent.schema

    async def send(text: str, identifier: str) -> tuple[Any, ...]:
        if not text.strip():
            return (gr.skip(),) * 6
        try:
            conversation = service.find(identifier) if identifier else service.open()
            identifier = conversation.id
            reply = await service.say(identifier, text)
        except HTTPException as refusal:
            gr.Warning(refusal.detail)
            return gr.skip(), "" if refusal.status_code == 404 else identifier, *(gr.skip(),) * 4
        return "", identifier, _chat(conversation.history), *_panels(schema, reply)

    async def restart(identifier: str) -> tuple[str, ...]:
        service.close(identifier)
        return "", "", _chat([]), *_panels(schema, None)

    with gr.Blocks(title="todtune", analytics_enabled=False, fill_width=True) as page:
        identifier = gr.State("")  # stays on the server, one for each browser tab
        demonstration = " · bookings are a demonstration" * service.agent.responder.is_demonstration
        gr.HTML(f"<b>todtune</b> · {escape(schema.name)}{demonstration}", elem_classes="facts")
        with gr.Row():
            with gr.Column():
                chat = gr.HTML(_chat([]), elem_id="chat", padding=False)
                with gr.Row(equal_height=True):
                    box = gr.Textbox(
                        label="Message",
                        container=False,
                        max_lines=1,
                        max_length=MAX_CHARACTERS,
                        autofocus=True,
                        submit_btn=True,
                        elem_id="message",
                        scale=4,
                    )
                    new = gr.Button("Start over", size="md", min_width=110)
            with gr.Column():
                panels = [
                    gr.HTML(html, elem_id=name, elem_classes="facts", padding=False)
                    for name, html in zip(("state", "matches", "acts"), _panels(schema, None), strict=True)
                ]
        outputs = [box, identifier, chat, *panels]
        how = {"concurrency_limit": None, "show_progress": "hidden", "api_visibility": "private"}
        box.submit(send, [box, identifier], outputs, **how)
        new.click(restart, identifier, outputs, **how)

    gr.mount_gradio_app(
        app,
        page.queue(max_size=service.options.max_conversations),
        "/",
        theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]),
        css=_CSS,
        footer_links=[],
        run_history=False,
        enable_monitoring=False,
        show_error=False,
        ssr_mode=False,
        mcp_server=False,
        pwa=False,
    )


def _chat(history: Sequence[str]) -> str:
    said = (f'<p class="{"bot" if n % 2 else "user"}">{escape(text)}</p>' for n, text in enumerate(history))
    return f'<div class="log" role="log"><div>{"".join(said)}</div></div>'


def _panels(schema: Schema, reply: Reply | None) -> list[str]:
    if reply is None:
        return ["<h3>State</h3>", "<h3>Matches</h3>", "<h3>Acts</h3>"]
    state = _table(("domain", "slot", "value"), map(_row, triples(reply.state)))
    acts = "a fixed sentence" if reply.fallback else ", ".join(" ".join(act).strip() for act in reply.acts)
    return [f"<h3>State</h3>{state}", _matches(schema, reply), f"<h3>Acts</h3>{escape(acts)}"]


def _matches(schema: Schema, reply: Reply) -> str:
    if reply.matches is None:
        return "<h3>Matches</h3>"
    domain = schema.domains[reply.domain]
    slots = dict.fromkeys([domain.key, *domain.with_role("search"), *domain.with_role("fact")])
    columns = [slot for slot in slots if any(slot in row for row in reply.rows)][:_COLUMNS]
    rows = (
        _row((", ".join(cell_values(row.get(slot))) for slot in columns), "entity" * (row == reply.entity))
        for row in reply.rows
    )
    return f"<h3>Matches: {reply.matches} in {escape(reply.domain)}</h3>{_table(columns, rows)}"


def _table(columns: Iterable[str], rows: Iterable[str]) -> str:
    return f"<table>{_row(columns, tag='th')}{''.join(rows)}</table>"


def _row(cells: Iterable[str], kind: str = "", tag: str = "td") -> str:
    return f'<tr class="{kind}">' + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"
