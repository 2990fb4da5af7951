"""The web page and the page of OpenAPI docs. Neither loads anything from elsewhere."""

from collections.abc import Callable
from html import escape
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Response
from pydantic import BaseModel

from seqloom.pictures.page import page, text_table

POLICY = "default-src 'self'; img-src data: blob:; media-src data: blob:; frame-ancestors 'none'"
STATIC = {"/": ("page.html", "html"), "/page.js": ("page.js", "javascript"), "/page.css": ("page.css", "css")}


def documented(body: type[BaseModel], example: dict[str, Any]) -> dict[str, Any]:
    """The OpenAPI of a route that takes `body` as JSON, or as a form with files."""
    schema, upload = body.model_json_schema(), {"type": "array", "items": {"type": "string", "format": "binary"}}
    form = schema | {"properties": {"files": upload, **schema["properties"]}}
    content = {"application/json": {"schema": schema, "example": example}, "multipart/form-data": {"schema": form}}
    refusals = {401: "No token, or a wrong one", 413: "Over a limit", 422: "A mistake", 503: "The queue is full"}
    return {
        "requestBody": {"required": True, "content": content},
        "responses": {str(status): {"description": text} for status, text in refusals.items()},
    }


def _route(operation: dict[str, Any]) -> str:
    schema = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
    rows = [
        (name, field.get("anyOf", [field])[0].get("type"), field.get("description"))
        for name, field in schema.get("properties", {}).items()
    ]
    about = escape(f"{operation['description']} {schema.get('description', '')}".replace("`", ""))
    return f"<p>{about}</p>{text_table(['Field', 'Type', ''], rows) if rows else ''}"


def _static(name: str, kind: str) -> Callable[[], Response]:
    content = files("seqloom.serving").joinpath(name).read_bytes()
    return lambda: Response(content, 200, {"Content-Security-Policy": POLICY}, f"text/{kind}")


def add_pages(app: FastAPI) -> None:
    for path, (name, kind) in STATIC.items():
        app.get(path, include_in_schema=False)(_static(name, kind))

    @app.get("/docs", include_in_schema=False)
    def docs() -> Response:
        paths = app.openapi()["paths"].items()
        routes = {f"{verb.upper()} {path}": _route(each) for path, verbs in paths for verb, each in verbs.items()}
        sections = {**routes, "OpenAPI": '<a href="openapi.json">openapi.json</a>'}
        return Response(page({"seqloom": "The HTTP interface"}, sections), media_type="text/html")
