from html.parser import HTMLParser

import pysolate

PNG = b"\x89PNG\r\n\x1a\n"


def test_outputs_reach_the_result_and_the_events_in_order():
    events = []
    result = pysolate.Runtime().run(f"print(1, end='')\ndisplay({PNG!r})\nprint(2)", on_event=events.append)
    assert result.outputs == [{"image/png": PNG, "text/plain": "<image/png, 8 bytes>"}]
    assert [event.event for event in events[:4]] == ["sealed", "stdout", "display", "stdout"]
    assert events[2].output == result.outputs[0]
    assert result.to_dict()["outputs"][0]["image/png"] == "iVBORw0KGgo="


def tags(page):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(page)
    return found


def test_a_notebook_gets_no_markup_of_the_programs_outside_a_sandbox():
    markup = '"></iframe><script>alert(1)</script>'
    code = "print(inputs)\nfor kind in 'text/plain', 'image/svg+xml', 'text/html':\n"
    code += " display({'text/plain': inputs, kind: inputs}, raw=True)"
    runtime = pysolate.Runtime()
    found = tags(runtime.run(code, inputs=markup)._repr_html_())
    assert [tag for tag, _ in found] == ["pre", "pre", "div", "img", "iframe"]
    assert found[3][1]["alt"] == markup and found[3][1]["src"].startswith("data:image/svg+xml;base64,")
    outer = found[4][1]
    (_, policy), (_, inner) = tags(outer["srcdoc"])
    assert outer["sandbox"] == inner["sandbox"] == "" and policy["content"].startswith("default-src 'none'")
    assert inner["srcdoc"].endswith(markup)
    assert runtime.run("1")._repr_html_() is None
