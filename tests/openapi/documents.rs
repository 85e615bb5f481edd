use serde_json::json;

use super::Site;

const PETS: &str = "[openapi.pets]\nspec = 'spec.yaml'\nurl = '${URL}/v2/'\n";
const TOKEN: &str = "headers = { Authorization = 'Bearer ${SECRET}', Cookie = 'own=1' }\n";

#[test]
fn each_argument_goes_where_the_document_says() {
    let site = Site::new();
    site.configure(PETS);
    let (json, form) = ("application/json", "application/x-www-form-urlencoded");
    for (call, line, headers, body) in [
        ("show_pet_by_id(7, ['a', 'b c'], country='NO')", "GET /v2/pets/7?tags=a%2Cb+c&country=NO", json!({}), ""),
        (
            "show_pet_by_id(7, filter={'a': [1]}, extra={'x': True}, where={'y': 1})",
            "GET /v2/pets/7?filter%5Ba%5D%5B0%5D=1&x=true&where=%7B%22y%22%3A1%7D",
            json!({}),
            "",
        ),
        (
            "show_pet_by_id(7, x_trace='t', theme='dark', access_token='own')",
            "GET /v2/pets/7",
            json!({ "x-trace": "t", "cookie": "theme=dark", "authorization": "Bearer own" }),
            "",
        ),
        (
            "update_pet(7, 'Rex', body_pet_id='b', mother=None)",
            "PATCH /v2/pets/7",
            json!({ "content-type": json }),
            r#"{"name":"Rex","pet_id":"b","mother":null}"#,
        ),
        ("put_pets_pet_id(7, b'PNG', 'image/png')", "PUT /v2/pets/7", json!({ "content-type": "image/png" }), "PNG"),
        ("poke(7)", "POST /v2/pets/7", json!({}), ""),
        (
            "adopt(from_='a&b', address={'city': 'Å'})",
            "POST /v2/adopt",
            json!({ "content-type": form }),
            "from=a%26b&address%5Bcity%5D=%C3%85",
        ),
        ("dollar('x')", "GET /v2/%24x", json!({}), ""),
    ] {
        assert_eq!(site.value(&format!("pets.{call}")), json!([line, headers, body]), "{call}");
    }
}

#[test]
fn a_program_cannot_replace_what_the_operator_sets_or_leave_its_place() {
    let site = Site::new();
    site.configure(&format!("{}{TOKEN}", PETS.replace("/v2/", "?key=${SECRET}")));
    for (arguments, cause) in [
        ("access_token='x'", "unexpected keyword"),
        ("key='x'", "unexpected keyword"),
        ("host='x'", "unexpected keyword"),
        ("x_http_method_override='DELETE'", "unexpected keyword"),
        ("extra={'KEY': 'x'}", "a key that the Host sets"),
        ("theme='a; own=2'", "cannot hold a semicolon"),
        ("x_trace='a\\r\\nb: c'", "one line"),
        ("tags=['a,b']", "no item can hold that"),
        ("size=0", "must be more than 0"),
    ] {
        site.refuses(&format!("pets.show_pet_by_id(1, {arguments})"), cause);
    }
    assert_eq!(site.requests(), [""; 0]);
    let reply = site.value("pets.show_pet_by_id(1, theme='a', with_headers=True)");
    assert_eq!((&reply["headers"]["link"], reply["headers"].get("set-cookie")), (&json!("</next>"), None));
    assert_eq!(reply["body"][0], "GET /pets/1?key=[redacted]");
    assert_eq!(reply["body"][1], json!({ "authorization": "Bearer [redacted]", "cookie": "[redacted]; theme=a" }));
}

#[test]
fn an_operation_that_cannot_be_expressed_is_left_out_with_its_cause() {
    let site = Site::new();
    let ended = site.configure(PETS).tools();
    let causes = [
        "remote is left out: the $ref http://pets.invalid/p.json is to another document",
        "remote_result is left out: the $ref other.yaml is to another document",
        "elsewhere is left out: its server is http://other.invalid/",
        "up is left out: its path does not lie below",
        "login is left out: its path does not lie below",
        "odd is left out: a parameter is not valid",
        "loop is left out: a $ref leads to itself",
    ];
    assert!(
        ended.stderr.lines().zip(causes).filter(|(line, cause)| line.contains(cause)).count() == 7,
        "{}",
        ended.stderr
    );
    assert_eq!(ended.stdout.matches("    def ").count(), 6, "{}", ended.stdout);
}

#[test]
fn filters_choose_operations() {
    let site = Site::new();
    for (keys, expected) in [
        ("tags = ['pets']", json!(["show_pet_by_id", "update_pet"])),
        (
            "tags = ['photos']\noperations = ['showPetByID', 'ad*']",
            json!(["show_pet_by_id", "put_pets_pet_id", "adopt"]),
        ),
        ("operations = ['*pet*']\nexclude = ['put_*', 'updatePet']", json!(["show_pet_by_id"])),
        ("tags = ['pets']\n[tools.'pets.update_pet']\nenabled = false", json!(["show_pet_by_id"])),
    ] {
        assert_eq!(site.configure(&format!("{PETS}{keys}")).value("pets.__all__"), expected, "{keys}");
    }
    site.configure(&format!("{PETS}tags = ['pet']"))
        .tools()
        .fails(125, &["site.toml:4", "no operation matches", "pets"]);
}

#[test]
fn a_document_never_chooses_where_credentials_go() {
    let site = Site::new();
    for spec in ["spec.yaml", "${URL}/spec"] {
        site.configure(&format!("[openapi.pets]\nspec = '{spec}'\n{TOKEN}"));
        site.tools().fails(125, &["may not choose where credentials go", "add url = \"http://pets.invalid/v1\""]);
    }
    let other = site.url.replace("127.0.0.1", "localhost");
    site.configure(&format!("[openapi.'apis.pets']\nspec = '${{URL}}/spec'\nurl = '{other}'\n{TOKEN}"));
    site.value("apis.pets.poke(1)");
    assert_eq!(site.requests(), ["GET /spec authorization cookie", "GET /spec", "POST /pets/1 authorization cookie"]);

    site.folder
        .write("own.yaml", include_str!("spec.yaml").replace("pets.invalid }", &format!("'{}' }}", &site.url[7..])));
    assert_eq!(site.configure("[openapi.pets]\nspec = 'own.yaml'").value("pets.poke(1)")[0], "POST /v1/pets/1");
}

#[test]
fn reads_lets_gets_start_early_and_a_tools_own_table_overrides_it() {
    let site = Site::new();
    let source = "pets.show_pet_by_id(1), pets.show_pet_by_id(2), pets.dollar('a'), pets.poke(1)";
    site.configure(&format!("{PETS}reads = '30s'\nrate = '50/s'\n[tools.'pets.dollar']\neffect = 'non-stageable'"));
    let result = site.run_with(source, &[]);
    let calls = result["calls"].as_array().unwrap();
    assert_eq!(calls[1]["served"], "adopted");
    assert_eq!(
        json!(calls.iter().map(|call| &call["effect"]).collect::<Vec<_>>()),
        json!([null, null, "done", "done"])
    );
}

#[test]
fn a_document_that_cannot_be_used_is_told_why() {
    let site = Site::new();
    let laughs: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    for (text, cause) in [
        ("{\"swagger\": \"2.0\"}", "convert it to OpenAPI 3"),
        ("{\"openapi\": ", "not valid JSON"),
        ("<html></html>", "no OpenAPI 3 document"),
        (&"[".repeat(100_000), "not valid YAML"),
        (&format!("a0: &a0 1\n{laughs}"), "not valid YAML"),
    ] {
        site.folder.write("spec.yaml", text);
        site.configure(PETS).tools().fails(125, &["site.toml:2", cause]);
    }
    site.configure(&PETS.replace("spec.yaml", "${URL}/missing")).tools().fails(125, &["cannot be fetched: HTTP 404"]);
    site.configure(&PETS.replace("pets", "calendar")).tools().fails(125, &["site.toml:1", "calendar_api"]);

    let saved = format!("\u{feff}{}", include_str!("spec.yaml").replace('\n', "\r\n"));
    site.folder.write("spec.yaml", saved.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(site.configure(PETS).value("pets.poke(1)")[0], "POST /v2/pets/1");
}

#[test]
fn a_tenant_has_the_operations_that_it_is_granted() {
    let site = Site::new();
    for spec in ["spec.yaml", "${URL}/spec"] {
        let api = PETS.replace("openapi.pets", "openapi.'apis.pets'").replace("spec.yaml", spec);
        site.configure(&format!("{api}[tenants.a]\ntoken = '${{SECRET}}'\ntools = ['apis.pets.poke']"));
        let ended = site.finish(site.folder.command("tools --config site.toml --tenant a"), &[]);
        assert!(ended.stdout.contains("def poke(") && !ended.stdout.contains("def adopt("), "{}", ended.stderr);
    }
}
