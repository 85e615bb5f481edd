//! Secrets reach the server, and never come back.

use super::*;

/// What the server receives from the tool, and what the program receives when the server answers `echo`.
async fn echoed(request: &str, headers: &[(&str, &str)], echo: &str) -> (Seen, String) {
    let mut server = Server::start().await;
    let tool = server.define(Endpoint { headers: headers.to_vec(), ..Endpoint::new(request) }).unwrap();
    let port = server.port().to_string();
    let (result, seen) = tokio::join!(call(&tool, []), server.answer("200 OK", "", echo.replace("PORT", &port)));
    (seen, result.unwrap().value.as_str().unwrap().replace(&port, "PORT"))
}

#[tokio::test]
async fn variables_are_sent_and_their_echo_is_masked() {
    let headers = [("Authorization", "Bearer ${TOKEN}"), ("X-Note", "$${REGION} ${REGION}")];
    let (seen, result) = echoed("GET ${URL}", &headers, &format!("Bearer {TOKEN} in eu")).await;
    assert_eq!(seen.header("authorization"), Some(&*format!("Bearer {TOKEN}")));
    assert_eq!((seen.header("x-note"), &*result), (Some("${REGION} eu"), "Bearer [redacted] in eu"));

    let (seen, result) = echoed("GET ${URL}/?k=${TOKEN}", &[], "next: /?k=tok%2f9Zq%2b81Lm%3dX4v").await;
    assert_eq!((&*seen.line, &*result), ("GET /?k=tok%2F9Zq%2B81Lm%3DX4v", "next: /?k=[redacted]"));
}

#[tokio::test]
async fn a_base_url_is_no_secret_but_a_token_in_it_is() {
    let link = "http://127.0.0.1:PORT/services/";
    for request in ["GET ${URL}/services", "GET http://127.0.0.1:${PORT}/"] {
        assert_eq!(echoed(request, &[], link).await.1, link);
    }
    assert_eq!(echoed("GET ${HOOK}", &[], &format!("{link}T0K3N0F7H3W3BH00K")).await.1, format!("{link}[redacted]"));
}

#[tokio::test]
async fn literal_credentials_and_their_parts_are_secrets() {
    let cases = [
        (("Authorization", "Bearer opensesame"), "opensesame", "[redacted]"),
        (("Authorization", "Basic YWRhOnNlc2FtZQ=="), "ada:sesame", "ada:[redacted]"),
        (("X-Api-Key", "sesame"), "sesame", "[redacted]"),
        (("Cookie", "theme=dark; sid=opensesame"), "dark opensesame", "dark [redacted]"),
        (("X-Author", "opensesame"), "opensesame", "opensesame"),
    ];
    for (header, echo, expected) in cases {
        assert_eq!(echoed("GET ${URL}", &[header], echo).await.1, expected);
    }
}

#[tokio::test]
async fn a_login_in_the_url_becomes_basic_authentication() {
    let basic = "Basic YWRhOnRvay85WnErODFMbT1YNHY=";
    for password in ["${TOKEN}", "tok%2F9Zq+81Lm=X4v"] {
        let request = format!("GET http://ada:{password}@127.0.0.1:${{PORT}}/");
        let (seen, result) = echoed(&request, &[], &format!("{basic} {TOKEN}")).await;
        assert_eq!((seen.header("authorization"), &*result), (Some(basic), "Basic [redacted] [redacted]"));
        assert!(seen.header("host").unwrap().starts_with("127.0.0.1:"));
    }
}

#[tokio::test]
async fn no_part_of_any_tools_answer_holds_a_secret() {
    let mut server = Server::start().await;
    let tool = server.read("GET ${URL}");
    let other = server.read("GET ${URL}/${TOKEN}");
    let json = format!("content-type: application/json\r\netag: \"{TOKEN}\"\r\n");
    let escaped = format!(r#"{{"{0}": ["{0}"]}}"#, TOKEN.replace('/', "\\/").replace('+', "\\u002B"));
    let utf16 = format!("\u{feff}{TOKEN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut bodies = vec![escaped.into_bytes(), utf16, TOKEN.into()];
    bodies.extend([192, 4088].map(|padding| format!("{}{TOKEN}", "x".repeat(padding)).into_bytes()));
    for body in bodies {
        for (status, headers) in [("200 OK", &*json), ("200 OK", ""), ("401 No", &json)] {
            let shown = format!("{:?}", (server.exchange(&tool, status, headers, &body).await, &other));
            assert!(shown.contains("[redacted]") && !shown.contains("tok") && !shown.contains("9Zq"), "{shown}");
        }
    }
}
