//! `display`, through the command line.

use serde_json::json;

use super::support::{Folder, Running, run};

const PNG: &str = "png = b'\\x89PNG\\r\\n\\x1a\\n'\n";

#[test]
fn display_follows_jupyters_protocol() {
    let source = "from unittest.mock import Mock
class Card:
    def __repr__(self): return 'Card()'
    def _repr_html_(self): return '<b>7</b>'
    def _repr_json_(self): return {'n': [7]}
    def _repr_png_(self): return png, {'width': 1}
    def _repr_latex_(self): return None
    def _repr_markdown_(self): raise NotImplementedError
    def _repr_svg_(self): return 1 / 0
class Bundle(Card):
    def _repr_mimebundle_(self, include, exclude): return {'text/plain': 'own', 'text/html': b'<i>', 'image/png': 'QQ=='}
    _repr_json_ = _repr_svg_ = None
class Itself:
    def _ipython_display_(self): display(1, 'two')
display(Card(), Bundle(), Itself(), Card, Mock(__repr__=lambda _: 'mock'), {'type': 'image', 'data': png})
display({'application/vnd.chart+json': [1]}, raw=True)";
    let result = run(format!("{PNG}{source}"), "--json").json();
    let (text, png) = (|text| json!({ "text/plain": text }), "iVBORw0KGgo=");
    let expected = json!([
        { "text/plain": "Card()", "text/html": "<b>7</b>", "application/json": { "n": [7] }, "image/png": png },
        { "text/plain": "own", "text/html": "<i>", "image/png": "QQ==" },
        text("1"),
        text("'two'"),
        text("<class '__main__.Card'>"),
        text("mock"),
        { "text/plain": "<image/png, 8 bytes>", "image/png": png },
        { "application/vnd.chart+json": [1] },
    ]);
    assert_eq!((&result["outputs"], &result["stdout"]), (&expected, &json!("")));
    assert_eq!(result["stderr"], "display: Card._repr_svg_ raised ZeroDivisionError('division by zero')\n");
}

#[test]
fn what_is_no_bundle_raises_and_what_is_too_much_stops_the_run() {
    for bundle in ["{}", "{'html': ''}", "{'text/html\"><': ''}", "{'text/html': 1}", "{'image/png': [1]}"] {
        let ended = run(format!("display({bundle}, raw=True)"), "");
        assert_eq!(ended.fails(1, &["ValueError: cannot display"]).stderr.matches("File ").count(), 1);
    }
    run("display([], raw=True)", "").fails(1, &["TypeError", "takes dicts"]);
    let result = run("while True:\n try: display('')\n except BaseException: pass", "--json --max-output 3000").json();
    assert_eq!((&result["limit"]["name"], result["outputs"].as_array().unwrap().len()), (&json!("output"), 10));
    run("display('x' * 3000)", "--max-output 3000").fails(124, &["--max-output"]);
}

#[test]
fn a_terminal_gets_the_text_in_order_and_a_folder_gets_the_rest() {
    let (folder, source) = (Folder::new(), format!("{PNG}print(1)\ndisplay(png, {{'text/html': '<p>'}})\nprint(2)"));
    let printed = "1\n<image/png, 8 bytes>\n{'text/html': '<p>'}\n2\n";
    assert_eq!(folder.run(&source, "--record r").fails(0, &["--outputs FOLDER"]).stdout, printed);
    folder.run(&source, "--replay r --outputs out/plots").prints(printed);
    folder
        .run("display({'text/html': '<p>', 'text/plain': ''}, {'a/b': b'A'}, raw=True)", "--outputs out/plots")
        .fails(0, &[]);
    assert_eq!(std::fs::read(folder.path("out/plots/1.png")).unwrap(), b"\x89PNG\r\n\x1a\n");
    let saved = ["2.txt", "3.html", "4.json"].map(|name| folder.read(&format!("out/plots/{name}")));
    assert_eq!(saved, ["{'text/html': '<p>'}", "<p>", r#"{"a/b":"QQ=="}"#]);
    assert_eq!(folder.run("print('ran')", "--outputs main.py").fails(125, &["--outputs main.py"]).stdout, "");
}

#[test]
fn a_resumed_cell_gives_only_its_new_outputs_and_a_scout_gives_none() {
    let folder = Folder::new();
    folder.write("client.json", r#"[{"name": "ask", "effect": "silent-read", "temporal": "immutable"}]"#);
    let first = folder
        .run("display('before')\nfor _ in 'a': display(ask())", "--session s --client-tools client.json --json")
        .json();
    assert_eq!(first["outputs"], json!([{ "text/plain": "'before'" }]));
    folder.write("answers", json!({ first["pending"][0]["id"].as_str().unwrap(): { "value": 4 } }).to_string());
    let last = Running::start(&mut folder.command("resume s --answers @answers --json")).finish().json();
    assert_eq!(last["outputs"], json!([{ "text/plain": "4" }]));
}

#[test]
fn an_mcp_client_gets_the_images_that_were_displayed_or_are_in_the_value() {
    let mut server = Running::start(Folder::new().command("mcp").current_dir("/"));
    let client =
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "t", "version": "1" } });
    let mut ask = |method: &str, params| {
        server.send(format!("{}\n", json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })));
        serde_json::from_str::<serde_json::Value>(&server.line()).unwrap()["result"].take()
    };
    ask("initialize", client);
    let mut call = |code: &str| {
        ask("tools/call", json!({ "name": "run_python", "arguments": { "code": format!("{PNG}{code}") } }))
    };
    let reply = call("display(png)\ndisplay({'image/png': b'no'}, raw=True)\n[{'data': b'GIF89a'}]");
    let text = "[outputs]\n<image/png, 8 bytes> [image 1]\n<image/png>\n[value]\n[{\"data\": \"[image 2]\"}]";
    let expected = json!([
        { "type": "text", "text": text },
        { "type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo=" },
        { "type": "image", "mimeType": "image/gif", "data": "R0lGODlh" },
    ]);
    assert_eq!(reply["content"], expected);
    let many = call("[png + bytes(4 << 20)] + [png] * 21");
    assert_eq!(many["content"].as_array().unwrap().len(), 21);
    assert_eq!(many["content"][0]["text"].as_str().unwrap().matches("image left out").count(), 2);
}
