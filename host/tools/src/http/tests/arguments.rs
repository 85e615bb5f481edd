//! What an endpoint may say, and how arguments become a request.

use pysolate_contract::FailureKind;

use super::*;
use crate::http::Field;

async fn sent(request: &str, optional: &[&str], args: impl Into<Vec<Value>>) -> Seen {
    let mut server = Server::start().await;
    let tool = server.effect(request, optional);
    tokio::try_join!(call(&tool, args), async { Ok(server.answer("200 OK", "", "").await) }).unwrap().1
}

async fn refusal(request: &str, optional: &[&str], args: Vec<Value>) -> String {
    let mut server = Server::start().await;
    let tool = server.effect(request, optional);
    let failure = tokio::select! {
        result = call(&tool, args) => result.unwrap_err(),
        seen = async { server.accept().await.request().await } => panic!("sent {seen:?}"),
    };
    assert_eq!(failure.kind, FailureKind::Definite);
    failure.message
}

#[tokio::test]
async fn a_url_is_spelled_as_servers_read_it() {
    let args = ["a b/é?#%~".into(), 1e16.into(), "x y&z=+".into(), true.into()];
    let seen = sent("GET ${URL}/u/{name}/{n}.json", &["q", "all"], args).await;
    assert_eq!(seen.line, "GET /u/a%20b%2F%C3%A9%3F%23%25~/10000000000000000.json?q=x+y%26z%3D%2B&all=true");
    assert_eq!(
        sent("GET ${URL}/{n}", &["a", "b"], [5.0.into(), 2.5.into(), (-0.0).into()]).await.line,
        "GET /5?a=2.5&b=0"
    );
    assert_eq!((seen.header("content-type"), &*seen.body), (None, ""));
}

#[tokio::test]
async fn a_list_repeats_its_key_and_none_leaves_it_out() {
    let list = Value::List(vec![1.into(), Value::None, "b".into()]);
    let args = [list.clone(), "a&v=3".into(), Value::None, list, Value::None];
    let seen = sent("GET ${URL}?v=2&raw&t={tags}&q=by:{who}&p={page}", &["page", "ids", "no", "absent"], args).await;
    assert_eq!(seen.line, "GET /?v=2&raw&t=1&t=b&q=by:a%26v%3D3&ids=1&ids=b");
}

#[tokio::test]
async fn a_parameters_name_is_one_query_key() {
    let names = ["page[size]", "a&b=c", "sort by", "n#", "é"];
    let seen = sent("GET ${URL}?page[number]=1", &names, names.map(|_| 2.into())).await;
    assert_eq!(seen.line, "GET /?page[number]=1&page%5Bsize%5D=2&a%26b%3Dc=2&sort%20by=2&n%23=2&%C3%A9=2");
}

#[tokio::test]
async fn other_methods_send_the_rest_as_json() {
    let args = ["k".into(), Value::dict([("a", 1.5.into())]), Value::None];
    let seen = sent("POST ${URL}/kv/{key}", &["value", "ttl", "absent"], args).await;
    assert_eq!((&*seen.line, &*seen.body), ("POST /kv/k", r#"{"value":{"a":1.5},"ttl":null}"#));
    assert_eq!(seen.header("content-type"), Some("application/json"));
    assert_eq!(sent("POST ${URL}", &[], []).await.body, "{}");
    assert_eq!(sent("DELETE ${URL}", &[], []).await.body, "");
}

#[tokio::test]
async fn literal_text_and_variables_make_no_holes_or_escapes() {
    let seen = sent("GET ${URL}/é/%{a}/%2F/${BRACES}?k=${BRACES}", &[], ["41".into()]).await;
    assert_eq!(seen.line, "GET /%C3%A9/%2541/%2F/%7Bx%7D%3F%23?k=%7Bx%7D%3F%23");
    assert_eq!(sent("GET ${SLASHED}/a", &[], []).await.line, "GET /v1/a");
}

#[tokio::test]
async fn no_argument_reshapes_the_path() {
    let alone = ["", ".", "..", "/", "./", "../x", "x/..", "a\\..\\b", "%2e%2e", "x%2F%252e.", "..;x", "a\0"];
    let alone = alone.map(|value| ("{a}{b}", value, ""));
    let joined = [("{a}{b}", ".", "."), (".{a}{b}", "", "."), ("%2e{a}{b}", ".", ""), ("{a};v={b}", "..", "1")];
    for (segment, a, b) in alone.into_iter().chain(joined) {
        let message = refusal(&format!("GET ${{URL}}/x/{segment}/y"), &[], vec![a.into(), b.into()]).await;
        assert!(message.contains("'a'") && message.contains("path"), "{message}");
    }
    for (value, segment) in [("...", "..."), ("a..b", "a..b"), (".git", ".git"), ("@h//p", "%40h%2F%2Fp")] {
        assert_eq!(sent("GET ${URL}/{a}", &[], [value.into()]).await.line, format!("GET /{segment}"));
    }
}

#[tokio::test]
async fn a_value_with_no_form_is_refused_with_a_fix() {
    let (bytes, list) = (Value::Bytes(vec![1]), |item| Value::List(vec![item]));
    let cases = [
        ("GET ${URL}/{a}", &[][..], Value::None, "cannot be None; pass"),
        ("GET ${URL}/{a}", &[], list(1.into()), "cannot be a list; pass"),
        ("GET ${URL}?q=x{a}", &[], bytes.clone(), "cannot be bytes; pass"),
        ("GET ${URL}", &["a"], Value::Dict(vec![]), "cannot be a dict; pass"),
        ("GET ${URL}", &["a"], list(list(1.into())), "cannot hold a list; pass"),
        ("GET ${URL}", &["a"], "é".repeat(20_000).into(), "longer than"),
        ("GET ${URL}/{a}", &[], "é".repeat(20_000).into(), "longer than"),
        ("DELETE ${URL}?id={a}", &[], Value::List(vec![]), "no filter at all; skip"),
        ("GET ${URL}", &["a"], list(Value::None), "no filter at all; skip"),
        ("GET ${URL}", &["a"], f64::NAN.into(), "cannot be nan; pass"),
        ("PUT ${URL}", &["a"], list(bytes), "'a' is sent as JSON"),
    ];
    for (request, optional, value, words) in cases {
        let message = refusal(request, optional, vec![value]).await;
        assert!(message.contains(words), "{message}");
    }
}

#[tokio::test]
async fn an_endpoint_that_gives_arguments_too_much_is_refused() {
    let mut server = Server::start().await;
    let requests = [
        ("GET http://{host}/", "choose the server"),
        ("GET http://127.0.0.1:{port}/", "choose the server"),
        ("GET http://{user}@127.0.0.1/", "choose the server"),
        ("GET {scheme}://127.0.0.1/", "choose the server"),
        ("GET ${URL}{path}", "choose the server"),
        ("GET ${URL}/?{key}=1", "query key"),
        ("GET ${URL}/{a", "brace"),
        ("GET ${URL}/{a}/{b${URL}}", "${URL} stands in a placeholder"),
        ("GET ${URL}/?a={${URL}}", "${URL} stands in a placeholder"),
        ("GET ${URL}/{}", "brace"),
        ("GET ${URL}/a#b", "fragment"),
        ("GET ${URL}/ HTTP/1.1", "space"),
        ("GET ${URL}/${", "variable"),
        ("GET ${NOPE}/", "NOPE is not set"),
        ("GET http://127.0.0.1:99999/", "not valid"),
        ("GET http://", "not valid"),
        ("GET /users", "http://"),
        ("CONNECT ${URL}", "method"),
        ("${URL}", "method"),
    ];
    for (request, words) in requests {
        let error = server.define(Endpoint::new(request)).unwrap_err();
        assert!(error.field == Field::Request && error.problem.to_string().contains(words), "{request}: {error}");
    }
    let roles = ["role=user", "ROLE=user", "r%6Fle[]=user", "role={other}"].map(|query| (query, "role"));
    for (query, name) in roles.into_iter().chain([("a.b=1", "a.b"), ("a[b]=1", "a[b]"), ("a=1", "a[]")]) {
        let request = format!("GET ${{URL}}/{{other}}?{query}");
        let error = server.define(Endpoint { params: Some(vec!["other", name]), ..Endpoint::new(&request) });
        assert!(error.unwrap_err().problem.to_string().contains("override"), "{query}");
    }
}

#[tokio::test]
async fn a_headers_variable_needs_its_braces() {
    let mut server = Server::start().await;
    let mut define = |value| server.define(Endpoint { headers: vec![("x-key", value)], ..Endpoint::new("GET ${URL}") });
    for value in ["Bearer $TOKEN", "$API_KEY2", "session=$TOKEN"] {
        assert!(define(value).unwrap_err().problem.to_string().contains("write ${NAME}"), "{value}");
    }
    for value in ["Bearer ${TOKEN}", "$${TOKEN}", "$2b$12$AB", "$filter", "US$ 5", "$"] {
        assert!(define(value).is_ok(), "{value}");
    }
}

#[tokio::test]
async fn a_body_follows_its_content_type() {
    let mut server = Server::start().await;
    let mut define = |request, media| {
        let (headers, optional) = (vec![("Content-Type", media)], vec!["a b", "ids"]);
        server.define(Endpoint { headers, optional, ..Endpoint::new(request) })
    };
    for media in ["text/xml", "application/json; charset=utf-16"] {
        assert_eq!(define("POST ${URL}", media).unwrap_err().field, Field::Header(0), "{media}");
        assert!(define("GET ${URL}", media).is_ok(), "{media}");
    }
    let form = define("POST ${URL}", "application/x-www-form-urlencoded; charset=UTF-8").unwrap();
    let patch = define("PATCH ${URL}", "application/merge-patch+json").unwrap();
    for (tool, body) in [(form, "a%20b=x+%26%C3%A9&ids=1&ids=2"), (patch, r#"{"a b":"x &é","ids":[1,2]}"#)] {
        let args = ["x &é".into(), [1, 2].into_iter().collect()];
        assert_eq!(tokio::join!(call(&tool, args), server.answer("200 OK", "", "")).1.body, body);
    }
}
