//! Tools that are written out in the file.

use serde_json::json;

use super::{SECRET, Site};

#[test]
fn headers_cookies_and_whole_bodies_are_parameters() {
    let site = Site::new();
    site.configure(
        "[tools.bulk]\nhttp = 'POST ${URL}/bulk'\nbody = 'rows'\nheader_params = ['Idempotency-Key']\ncookie_params = ['cart']\n\
         optional = ['cart']\nwith_headers = true\n\
         [tools.csv]\nhttp = 'PUT ${URL}/{name}'\nbody = 'text'\nheaders = { Content-Type = 'text/csv' }\n\
         [tools.upload]\nhttp = 'POST ${URL}/up'\nparams = ['file', 'note']\nheaders = { Content-Type = 'multipart/form-data' }",
    );
    let reply = site.value("bulk(rows=[1, {}], idempotency_key='k', cart='c')");
    let sent = json!({ "idempotency-key": "k", "cookie": "cart=c", "content-type": "application/json" });
    assert_eq!(reply["body"], json!(["POST /bulk", sent, "[1,{}]"]));
    assert_eq!((&reply["status"], &reply["headers"]["set-cookie"]), (&json!(200), &json!("id=1")));
    assert_eq!(site.value("csv('a', 'x,y')"), json!(["PUT /a", { "content-type": "text/csv" }, "x,y"]));
    site.refuses("csv('a', [1])", "must be a str or bytes");
    let parse = r#"
import email
_, headers, body = upload(('a"\r\n.txt', b'\r\n--x'), 'hi')
message = email.message_from_string(f"Content-Type: {headers['content-type']}\r\n\r\n{body}")
[(part.get_filename(), part.get_payload()) for part in message.get_payload()]"#;
    assert_eq!(site.value(parse), json!([["a%22%0D%0A.txt", "\r\n--x"], [null, "hi"]]));
    site.configure("[tools.f]\nhttp = 'GET ${URL}'\nheader_params = ['Host']")
        .tools()
        .fails(125, &["site.toml:3", "may not set"]);
}

#[test]
fn a_read_follows_a_redirect_elsewhere_with_no_credentials() {
    let site = Site::new();
    let tool = |name, method, more| {
        format!(
            "[tools.{name}]\nhttp = '{method} ${{URL}}/go?to={{to}}'\nheaders = {{ X-Key = '${{SECRET}}', X-Plain = 'a' }}\n{more}\n"
        )
    };
    site.configure(
        &[tool("get", "GET", ""), tool("post", "POST", ""), tool("stay", "GET", "redirects = 'same-origin'")].concat(),
    );
    let other = site.url.replace("127.0.0.1", "localhost");
    assert_eq!(site.value(&format!("get('{other}/file')")), json!(["GET /file", {}, ""]));
    assert_eq!(site.value(&format!("get('{other}/go?to={}/back')", site.url)), json!(["GET /back", {}, ""]));
    site.refuses(&format!("post('{other}/no')"), "another origin");
    site.refuses(&format!("stay('{other}/no')"), "another origin");
    site.refuses(&format!("get('{other}/no?key={SECRET}')"), "one of the Host's credentials");
    assert!(site.requests().iter().all(|request| !request[4..].trim_start().starts_with("/no")));
}

#[test]
fn a_compressed_answer_counts_at_its_full_size() {
    let site = Site::new();
    site.configure("[tools.get]\nhttp = 'GET ${URL}/{path}'");
    assert_eq!(site.run_with("get('bomb')", &[])["limit"]["name"], "result");
    site.refuses("get('missing')", "HTTP 404 Not Found: [\\\"GET /missing");
}

#[test]
fn proxies_come_from_the_environment() {
    let site = Site::new();
    site.configure("[tools.plain]\nhttp = 'GET http://api.invalid/a'\n[tools.secure]\nhttp = 'GET https://api.invalid/a'\n[tools.own]\nhttp = 'GET ${URL}/own'");
    let proxy = site.url.replace("//", "//user:pass@");
    let run =
        |source| site.run_with(source, &[("HTTP_PROXY", &proxy), ("HTTPS_PROXY", &proxy), ("NO_PROXY", "127.0.0.1")]);
    assert_eq!(run("plain()[0], own()[0]")["value"], json!(["GET http://api.invalid/a", "GET /own"]));
    assert!(run("secure()")["error"].to_string().contains("proxy cannot be reached, or refused"));
    let expected =
        ["GET http://api.invalid/a proxy-authorization", "GET /own", "CONNECT api.invalid:443 proxy-authorization"];
    assert_eq!(site.requests(), expected);
}

#[test]
fn a_namespaces_table_is_for_all_the_tools_in_it() {
    let site = Site::new();
    let tools = "[tools.'apis.*']\nrate = '2/1h'\n[tools.apis.a.get]\nhttp = 'GET ${URL}/a'\n[tools.'apis.b.get']\nhttp = 'GET ${URL}/b'\n";
    site.configure(&format!("{tools}[limits]\ntimeout = '3s'"));
    let result = site.run_with("apis.a.get(), apis.b.get(), apis.a.get()", &[]);
    assert_eq!((&result["limit"]["name"], site.requests().len()), (&json!("timeout"), 2));
    site.configure(&tools.replace("2/1h", "2")).tools().fails(125, &["site.toml:2", "600/m"]);
}
