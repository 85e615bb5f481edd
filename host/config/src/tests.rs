//! Whole files in, configurations or errors out.

use std::fs;
use std::path::Path;
use std::time::Duration;

use pysolate_contract::{Authority, Contract, FailurePolicy, Footprint, Limits, Share, Temporal, ToolDef};
use pysolate_vfs::Access;

use super::*;

const SECRET: &str = "sk9Zq81LmX4vT7pw";
const TOOL: &str = "[tools.f]\nhttp = \"GET http://127.0.0.1/users/{id}\"\n";

fn parse(text: &str) -> Result<Config, ConfigError> {
    Config::parse(text, "p.toml", |name| match name {
        "SHOP_TOKEN" => Some(SECRET.into()),
        "SHOP_URL" => Some("https://127.0.0.1".into()),
        "EMPTY" => Some(String::new()),
        _ => None,
    })
}

#[track_caller]
fn refused(text: &str, line: usize, words: &str) {
    let error = parse(text).expect_err(text);
    let shown = error.to_string();
    assert!(shown.starts_with(&format!("p.toml:{line}: ")) && shown.contains(words), "{text}\n=> {shown}");
    assert!(shown.contains("; ") && !shown.contains('\n'), "{shown}");
    assert!(!format!("{error:?}").to_lowercase().contains(&SECRET.to_lowercase()), "{shown}");
}

fn signature(tool: &ToolDef) -> String {
    let params = tool.params.iter().map(|param| format!("{}{}", param.name, if param.required { "" } else { "?" }));
    format!("{}({})", tool.name, params.collect::<Vec<_>>().join(", "))
}

#[test]
fn an_empty_file_grants_nothing() {
    let config = parse("").unwrap();
    assert_eq!((config.limits, config.mounts.len(), config.tools.len()), (Limits::default(), 0, 0));
}

#[test]
fn each_limit_has_its_key() {
    let text = "[limits]\ntimeout = 1.5\nmemory = '1g'\noutput = 2\ndisk = '3 kB'\nfiles = 4_000\ncalls = 0x10\n\
                source = '6'\narguments = '7KiB'\nresult = 8\nspeculative = 0";
    let Limits { timeout, memory, output, disk, files, calls, source, arguments, result, speculative, .. } =
        parse(text).unwrap().limits;
    assert_eq!((timeout, memory, output, disk, files), (Duration::from_millis(1500), 1 << 30, 2, 3000, 4000));
    assert_eq!((calls, source, arguments, result, speculative), (16, 6, 7 << 10, 8, 0));
}

#[test]
fn tools_keep_their_order_and_their_contracts() {
    let config = parse(
        r#"
        [tools.zebra]
        http = "GET ${SHOP_URL}/{b}/{a}/{b}?page={page}&c={c}"
        optional = ["page", "full"]
        description = "Look up."
        headers = { Authorization = "Bearer ${SHOP_TOKEN}" }
        timeout = "2s"
        effect = "silent-read"
        temporal = "leased"
        lease = "250ms"
        speculation = "budgeted"
        failure = "validate"
        authority = "commit"
        footprint = ["users"]
        total = true
        share = "tenant"
        concurrency = 3

        [tools.apple]
        http = "POST http://127.0.0.1/kv/{key}"
        params = ["value", "key", "ttl"]
        optional = ["ttl"]
        "#,
    )
    .unwrap();
    let [zebra, apple] = &config.tools[..] else { panic!("{config:?}") };
    assert_eq!([signature(zebra), signature(apple)], ["zebra(b, a, c, page?, full?)", "apple(value, key, ttl?)"]);
    assert_eq!([zebra.timeout, apple.timeout], [2, 30].map(|seconds| Some(Duration::from_secs(seconds))));
    assert_eq!(zebra.description, "Look up.");

    let mut contract = Contract::read(Temporal::Leased(Duration::from_millis(250))).budgeted();
    (contract.failure, contract.authority, contract.share) =
        (FailurePolicy::Validate, Authority::Commit, Share::Tenant);
    (contract.footprint, contract.total, contract.concurrency) = (Footprint::Only(vec!["users".into()]), true, 3);
    assert_eq!([&zebra.contract, &apple.contract], [&contract, &Contract::default()]);
    assert!(!format!("{config:#?}").contains(SECRET));
}

#[test]
fn the_documented_example_loads() {
    let page = include_str!("../../../docs/configuration.md");
    let example = page.split("```toml").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("data")).unwrap();
    let config = Config::parse(example, folder.path().join("p.toml"), |_| Some(SECRET.into())).unwrap();
    assert_eq!((config.mounts.len(), config.tools.len()), (1, 2));
}

#[test]
fn mistakes_in_the_file_give_line_cause_and_fix() {
    let cases = [
        ("\n[limit]", 2, "unknown key \"limit\"; did you mean \"limits\"?"),
        ("[plugins.shop]", 1, "unknown key \"plugins\"; use one of"),
        ("[[prepared]]", 1, "\"path\" is missing"),
        ("[limits]\ntimeuot = 1", 2, "did you mean \"timeout\"?"),
        ("[limits]\nmax_calls = 1", 2, "did you mean \"calls\"?"),
        ("[limits]\ncalls = '5'", 2, "must be an integer, not a string"),
        ("[limits]\ncalls = -1", 2, "negative"),
        ("[limits]\nmemory = 'lots'", 2, "\"memory\" is not a size"),
        ("[limits]\nmemory = true", 2, "must be a size"),
        ("[limits]\ntimeout = 0", 2, "zero"),
        ("[limits]\ntimeout = inf", 2, "not a duration"),
        ("[limits]\ntimeout = 30s", 2, "not valid TOML"),
        ("[limits]\ntimeout = “30s”", 2, "curly"),
        ("[limits]\ncalls = 1\ncalls = 2", 3, "duplicate key"),
        ("[tools.user]\nurl = 'https://example.com'", 2, "write http = \"GET "),
        ("[git.repo]\npath = \"C:\\new\"", 2, "C:\\new\" cannot be read as a Git repository"),
        ("limits = 3", 1, "must be a table"),
        ("[mounts]\nhost = '.'", 1, "[[mounts]]"),
        ("[[mounts]]\nhost = \"C:\\data\"", 2, "backslash"),
        ("\n[[mounts]]\nhost = '.'", 2, "\"guest\" is missing"),
        ("[[mounts]]\nhost = ''\nguest = '/a'", 2, "empty"),
        ("[[mounts]]\nguest = '/a'\nhost = 'no-such-folder'", 3, "no-such-folder"),
        ("[[mounts]]\nhost = '.'\nguest = 'a'", 3, "absolute"),
        ("[[mounts]]\nhost = '.'\nguest = '/a'\naccess = 'write'", 4, "use one of \"ro\", \"rw\", \"overlay\""),
        ("[[mounts]]\nhost = '.'\nguest = '/a'\n[[mounts]]\nhost = '.'\nguest = '/a/'", 6, "two folders"),
        ("[[mounts]]\nhost = '.'\nguest = '/a/b/c'\n[[mounts]]\nhost = '.'\nguest = '/a'", 3, "inside"),
        ("[[tools]]", 1, "[tools.NAME]"),
        ("[tools]\nhttp = 'GET http://127.0.0.1'", 2, "[tools.NAME]"),
        ("\n[tools.f]", 2, "\"http\" is missing"),
        ("\n[tools.get-user]\nhttp = 'GET http://127.0.0.1'", 2, "Python cannot call"),
        ("[tools.f]\nhttp = 'GET http://{host}/'", 2, "placeholder"),
        ("[tools.f]\nhttp = 'GET http://127.0.0.1/{from}/{from_}'", 2, "both from_ in Python"),
        ("[tools.f]\nhttp = 'POST http://127.0.0.1'\ntemporal = 'versioned'", 3, "cannot check a version"),
    ];
    for (text, line, words) in cases {
        refused(text, line, words);
    }
}

#[test]
fn mistakes_in_a_tool_point_at_their_key() {
    let cases = [
        ("param = ['id']", "did you mean \"params\"?"),
        ("params = 'id'", "must be a list"),
        ("params = [1]", "holds an integer"),
        ("params = ['name']", "{id} is not in params"),
        ("params = ['id', 'id']", "twice"),
        ("optional = ['id']", "incomplete"),
        ("effect = 'silent_read'", "did you mean \"silent-read\"?"),
        ("effect = true", "must be a string"),
        ("effect = 'prepare-commit'", "cannot stage"),
        ("temporal = 'leased'", "needs a lease"),
        ("lease = '5s'", "only a leased"),
        ("lease = 0\ntemporal = 'leased'", "zero"),
        ("share = 'run'", "shared"),
        ("total = 'yes'", "true or false"),
        ("concurrency = 0", "1 or more"),
        ("headers = { A = '${MISSING}' }", "MISSING is not set"),
        ("headers = { A = '${EMPTY}' }", "EMPTY is empty"),
        ("headers = { A = 1 }", "must be a string"),
    ];
    for (line, words) in cases {
        refused(&format!("{TOOL}{line}"), 3, words);
    }
    refused(&format!("{TOOL}[tools.f.headers]\nZ = 'z'\nContent-Length = '1'"), 5, "content-length");
}

#[test]
fn a_server_is_described_without_being_started() {
    let text = "[mcp.my-shop]\ncommand = ['no-such-program']\n[tools.my-shop.price]\neffect = 'silent-read'\n\
                [tools.other.f]\nhttp = 'GET http://127.0.0.1/'";
    let config = parse(text).unwrap();
    assert_eq!(config.servers.unconnected(), Some("my_shop"));
    assert_eq!(config.tools.iter().map(signature).collect::<Vec<_>>(), ["other.f()"]);
}

#[test]
fn mistakes_in_a_server_point_at_their_key() {
    let cases = [
        ("", 1, "needs a command or a url"),
        ("command = 'python3 server.py'", 2, "must be a list"),
        ("command = []", 2, "empty"),
        ("command = ['a', 1]", 2, "must be a string"),
        ("command = ['a', '${MISSING}']", 2, "MISSING is not set"),
        ("command = ['a']\nargs = ['b']", 3, "after the program in command"),
        ("command = ['a']\nurl = 'http://127.0.0.1'", 3, "both"),
        ("command = ['a']\nheaders = { A = 'b' }", 3, "only a server with a url"),
        ("command = ['a']\ncwd = 'no-such-folder'", 3, "no such folder"),
        ("command = ['a']\nenv = { 'A=SECRET' = 'b' }", 3, "name is not valid"),
        ("command = ['a']\nprotocol = 'discovery'", 3, "did you mean \"discover\"?"),
        ("url = 'ftp://u:SECRET@127.0.0.1'", 2, "http://"),
        ("url = ' '", 2, "empty"),
        ("url = 'http://127.0.0.1/{id}'", 2, "no placeholders"),
        ("url = 'http://127.0.0.1'\nenv = { A = 'b' }", 3, "only a server with a command"),
        ("url = 'http://127.0.0.1'\nheaders = { A = '${EMPTY}' }", 3, "EMPTY is empty"),
    ];
    for (lines, line, words) in cases {
        refused(&format!("[mcp.shop]\n{}", lines.replace("SECRET", SECRET)), line, words);
    }
    let cases = [
        ("[tools.'shpo.price']", 3, "did you mean \"shop.*\"?"),
        ("[tools.shpo.price]", 3, "did you mean \"shop.*\"?"),
        ("[tools.shop]\neffect = 'silent-read'", 4, "[tools.\"shop.*\"]"),
        ("[tools.shop]\nhttp = 'GET http://127.0.0.1'", 3, "rename one"),
        ("[tools.'shop.price']\nhttp = 'GET http://127.0.0.1'", 3, "rename one"),
        ("[tools.'shop.price']\nefect = 'silent-read'", 4, "did you mean \"effect\"?"),
        ("[tools.'shop.price']\ntemporal = 'leased'", 4, "needs a lease"),
        ("[tools.'shop.*']\nname = 'a'", 4, "one tool"),
        ("[tools.'shop.a']\n[tools.shop.a]", 4, "merge"),
        ("[mcp.inputs]\ncommand = ['a']", 3, "choose another name"),
        ("[mcp.a-b]\ncommand = ['a']\n[mcp.a_b]\ncommand = ['a']", 5, "rename one"),
    ];
    for (lines, line, words) in cases {
        refused(&format!("[mcp.shop]\ncommand = ['a']\n{lines}"), line, words);
    }
    refused("[mcp]\ncommand = ['a']", 2, "[mcp.NAME]");
    refused("[tools.'shop.price']", 1, "[mcp.shop]");
}

#[test]
fn tables_adjust_a_built_in_tool_from_its_own_contract() {
    let adjusted = |tables: &str| {
        let Config { tools, .. } = parse(&format!("{TOOL}{}", TOOL.replace(".f]", ".g]"))).unwrap();
        let [mut read, mut write] = <[ToolDef; 2]>::try_from(tools).unwrap();
        (read.name, write.name) = ("docs.read".into(), "docs.write".into());
        read.contract = Contract::read(Temporal::Versioned);
        let text = format!("[files.docs]\n{tables}");
        let adjust = |file: &source::File<'_>| {
            adjust::builtins(vec![read, write], &sections::Sections::read(&file.root)?.groups)
        };
        source::File::parse(&text, Path::new("p.toml"), &|_| None, adjust).map_err(|error| error.to_string())
    };
    let tools = adjusted("[tools.'docs.*']\nconcurrency = 2\n[tools.docs.read]\nspeculation = 'budgeted'").unwrap();
    let mut contract = Contract::read(Temporal::Versioned).budgeted();
    contract.concurrency = 2;
    assert_eq!((&tools[0].contract, tools[1].contract.concurrency), (&contract, 2));

    let tools = adjusted("[tools.'docs.*']\nenabled = false\n[tools.docs.read]\nenabled = true\nname = 'get'").unwrap();
    assert_eq!(tools.iter().map(signature).collect::<Vec<_>>(), ["docs.get(id)"]);
    for (tables, words) in [
        ("[tools.'docs.*']\neffect = 'silent-read'", "p.toml:3: tool \"docs.write\" has an effect"),
        ("[tools.'docs.raed']", "p.toml:2: there is no such tool; did you mean \"docs.read\"?"),
        ("[tools.'docs.read']\ntemporal = 'snapshot'", "p.toml:3: tool \"docs.read\": this tool has no snapshots"),
    ] {
        assert!(adjusted(tables).unwrap_err().starts_with(words), "{:?}", adjusted(tables));
    }
}

#[test]
fn no_error_quotes_a_secret() {
    let lines = [
        "headers = { Authorization = \"Bearer SECRET }",
        "headers = { Authorization = Bearer SECRET }",
        "headers = { Authorization = \"SECRET\\n\\u0000x\" }",
        "headers = { Authorization = '${SECRET-x}' }",
        "headers = { 'Authorization: SECRET' = '' }",
        "headers = { 'Authorization: SECRET' = 1 }",
        "headers = 'Authorization: SECRET'",
        "token = 'SECRET'",
        "SECRET = 1",
        "SECRET",
        "effect = 'SECRET'",
        "timeout = 'SECRET'",
        "concurrency = 'SECRET'",
    ];
    for line in lines {
        refused(&format!("{TOOL}{}", line.replace("SECRET", SECRET)), 3, "");
    }
    for request in
        ["SECRET http://127.0.0.1", "GET ftp://u:SECRET@127.0.0.1", "GET http://u:SECRET/", "GET ${SHOP_TOKEN}"]
    {
        refused(&format!("[tools.f]\nhttp = '{}'", request.replace("SECRET", SECRET)), 2, "");
    }
}

#[test]
fn any_editors_file_loads_like_a_clean_one() {
    let clean = "# it's \"é\n[[mounts]]\nhost = 'a\u{a0}b'\nguest = \"/w\"\naccess = 'rw'\n[tools.f]\n\
                 description = \"\"\"\n\\\"é\u{a0}\n\"x\"\"\"\"\nhttp = 'GET http://127.0.0.1/{id}'\n";
    let utf16 = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{clean}").encode_utf16().flat_map(unit).collect();
    let files: [Vec<u8>; 7] = [
        clean.into(),
        format!("\u{feff}{clean}").into(),
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "\r").into(),
        clean.replace(" = ", "\u{a0}=\t").replace("GET ", " get \t ").replace("{id}", "{ id } ").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("a\u{a0}b")).unwrap();
    let path = folder.path().join("p.toml");
    for bytes in files {
        fs::write(&path, bytes).unwrap();
        let Config { mounts, tools, .. } = Config::load(&path).unwrap();
        assert_eq!((mounts[0].guest_path(), mounts[0].access()), ("/w", Access::ReadWrite));
        assert_eq!((&*signature(&tools[0]), &*tools[0].description), ("f(id)", "\"é\u{a0}\n\"x\""));
    }
    refused("\u{feff}[limits]\r\n\r\nnope = 1\r\n", 3, "nope");
    refused("\x0c[limits]\x0b\nnope = 1\n", 2, "nope");
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("p.toml");
    let check = |path: &Path, line: usize, words: &str| {
        let shown = Config::load(path).unwrap_err().to_string();
        assert!(shown.starts_with(&format!("{}:{line}: ", path.display())) && shown.contains(words), "{shown}");
    };
    check(&path, 1, "no such file");
    check(folder.path(), 1, "directory");
    for (bytes, line) in [(&b"\n# caf\xe9\n"[..], 2), (b"\xff\xfe\n\0\0\xd8", 2), (b"\xff\xfe#", 1), (b"#\0\n\0", 1)] {
        fs::write(&path, bytes).unwrap();
        check(&path, line, "not UTF-8");
    }
    fs::File::create(&path).unwrap().set_len(17 << 20).unwrap();
    check(&path, 1, "larger than 16 MiB");
}
