"""A real API, used from its own OpenAPI document."""

import socket
import threading
from typing import Annotated

import pydantic
import pysolate
import pytest
import uvicorn
from fastapi import Cookie, Depends, FastAPI, Form, Header, HTTPException, Query, Request, Response, UploadFile
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import RedirectResponse
from fastapi.security import OAuth2PasswordBearer, OAuth2PasswordRequestForm
from support import value

app = FastAPI(title="Shop", generate_unique_id_function=lambda route: route.name)
app.add_middleware(GZipMiddleware, minimum_size=10)
ITEMS, FILES = [{"id": n} for n in range(7)], {}


def user(token: Annotated[str, Depends(OAuth2PasswordBearer("token"))]):
    if token != "token-of-ada":
        raise HTTPException(401)


class Line(pydantic.BaseModel):
    sku: str
    count: int = pydantic.Field(1, ge=1, le=99)


class Order(pydantic.BaseModel):
    lines: list[Line]
    note: str | None = "none given"


@app.post("/token")
def log_in(form: Annotated[OAuth2PasswordRequestForm, Depends()]):
    return {"access_token": f"token-of-{form.username}" if form.password == "p&ß =" else "wrong"}


@app.get("/items", dependencies=[Depends(user)])
def list_items(request: Request, response: Response, page: int = 0):
    if page < 2:
        response.headers["Link"] = f'<{request.url.include_query_params(page=page + 1)}>; rel="next"'
    return ITEMS[page * 3 :][:3]


@app.get("/events")
def list_events(cursor: int | None = None, kind: Annotated[list[str] | None, Query()] = None):
    at = cursor or 0
    return {"events": ITEMS[at:][:4], "next": at + 4 if at + 4 < len(ITEMS) else None, "kind": kind}


@app.post("/orders", status_code=201)
def create_order(
    order: Order, response: Response, x_key: Annotated[str, Header()], cart: Annotated[str, Cookie()] = ""
):
    response.headers["Location"] = f"/orders/{x_key}/{cart}"
    return order


@app.put("/lines")
def replace_lines(lines: list[Line]) -> int:
    return sum(line.count for line in lines)


@app.post("/files")
async def upload(files: list[UploadFile], folder: Annotated[str, Form()]):
    for file in files:
        FILES[file.filename] = await file.read()
    return [f"{folder}/{file.filename} {file.content_type}" for file in files]


@app.get("/files/{name}")
def download(name: str, request: Request):
    return RedirectResponse(f"http://localhost:{request.url.port}/storage/{name}")


@app.get("/storage/{name}", include_in_schema=False)
def stored(name: str, request: Request):
    assert "x-api-key" not in request.headers
    return Response(FILES[name], media_type="application/octet-stream")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    listener, server = socket.create_server(("127.0.0.1", 0)), uvicorn.Server(uvicorn.Config(app, log_level="error"))
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    config, port = tmp_path_factory.mktemp("shop") / "shop.toml", listener.getsockname()[1]
    config.write_text(f"""
[openapi.shop]
spec = "http://127.0.0.1:{port}/openapi.json"
headers = {{ X-Api-Key = "k3y-0f-th3-h0st" }}
reads = "30s"
""")
    try:
        yield pysolate.Runtime.from_config(config)
    finally:
        server.should_exit = True
        thread.join()


def test_login_and_pages_by_link(shop):
    program = """
import re
token = shop.log_in(username='ada', password='p&ß =')['access_token']
items, page = [], 0
while True:
    reply = shop.list_items(page=page, access_token=token, with_headers=True)
    items += reply['body']
    if 'link' not in reply['headers']:
        break
    page = int(re.search(r'page=(\\d+)', reply['headers']['link'])[1])
items
"""
    assert value(shop.run(program)) == ITEMS
    assert "HTTP 401" in shop.run("shop.list_items()").error.message


def test_pages_by_cursor(shop):
    program = """
first = shop.list_events(kind=['a', 'b c'])
first['events'] + shop.list_events(first['next'])['events'], first['kind']
"""
    assert value(shop.run(program)) == [ITEMS, ["a", "b c"]]


def test_nested_and_array_bodies(shop):
    reply = value(shop.run("shop.create_order('k', [Line(sku='a')], note=None, cart='c', with_headers=True)"))
    assert (reply["status"], reply["headers"]["location"]) == (201, "/orders/k/c")
    assert reply["body"] == {"lines": [{"sku": "a", "count": 1}], "note": None}
    assert value(shop.run("shop.replace_lines([Line(sku='a', count=2), {'sku': 'b'}])")) == 3
    assert "must be at most 99" in shop.run("shop.replace_lines([Line(sku='a', count=100)])").error.message
    assert shop.stubs().count("class Line") == 1 and "# (>= 1, <= 99)" in shop.stubs()


def test_upload_and_a_download_from_elsewhere(shop):
    program = "shop.upload([('é.bin', bytes(range(256))), ('a.csv', b'1', 'text/csv')], 'in'), shop.download('é.bin')"
    assert value(shop.run(program)) == [["in/é.bin application/octet-stream", "in/a.csv text/csv"], bytes(range(256))]
