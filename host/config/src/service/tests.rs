use std::fs;
use std::time::Duration;

use super::*;

const TOOLS: &str = "[tools.f]\nhttp = 'GET http://127.0.0.1/f'\nheaders = { Authorization = '${KEY}' }\n\
                     [tools.'shop.get']\nhttp = 'GET http://127.0.0.1/g'\n\
                     [files.notes]\npath = 'data'\naccess = 'rw'\n";
const A: &str = "[tenants.a]\ntoken = 'hunter2-a'\n";
const B: &str = "[tenants.b]\ntoken = '${SET}'\n";

/// Loads a file that has the folders `data/inner` and `other` beside it, and `link`, which leads to `data`.
fn load(text: &str) -> Result<ServiceConfig, ConfigError> {
    let folder = tempfile::tempdir().unwrap();
    ["data/inner", "other"].iter().for_each(|name| fs::create_dir_all(folder.path().join(name)).unwrap());
    std::os::unix::fs::symlink("data", folder.path().join("link")).unwrap();
    fs::write(folder.path().join("p.toml"), text).unwrap();
    ServiceConfig::parse(text, folder.path().join("p.toml"), |name| (name == "SET").then(|| "hunter2-b\n".into()))
}

fn mount(host: &str, access: &str) -> String {
    format!("mounts = [{{ host = '{host}', guest = '/{access}', access = '{access}' }}]\n")
}

#[test]
fn a_tenant_has_only_what_it_is_granted_and_needs_no_other_variable() {
    let granted = |grants: &str| {
        let tenant = load(&format!("{TOOLS}{A}{grants}")).unwrap().tenants.remove(0);
        tenant.config.tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(granted(""), "");
    assert_eq!(granted("tools = ['shop.*', ' notes.read ']"), "shop.get notes.read");
    assert_eq!(granted("tools = ['f']\nsecrets = { KEY = '${SET}' }"), "f");
    let all = "f shop.get notes.read notes.read_bytes notes.write notes.list";
    assert_eq!(granted("tools = ['*']\nsecrets = { KEY = 'k' }"), all);
}

#[test]
fn limits_lie_over_the_roots_and_mounts_replace_them() {
    let (root, own) = (mount("data", "ro"), mount("other", "rw"));
    let text = format!("{root}[limits]\ncalls = 5\nfiles = 6\n{A}{B}{own}limits = {{ calls = 7 }}\nrate = '5 / m'");
    let service = load(&text).unwrap();
    let [a, b] = &service.tenants[..] else { panic!("{service:?}") };
    let seen = |config: &Config| (config.limits.calls, config.limits.files, config.mounts[0].guest_path().to_owned());
    assert_eq!((seen(&a.config), seen(&b.config)), ((5, 6, "/ro".into()), (7, 6, "/rw".into())));
    assert_eq!((b.config.mounts.len(), b.quota.rate), (1, Some(Rate { runs: 5, per: Duration::from_secs(60) })));
    assert_eq!(b.tokens, [blake3::hash(b"hunter2-b")]);
    assert!(!service.is_anonymous() && service.warnings.is_empty() && load(&root).unwrap().is_anonymous());
}

#[test]
fn a_folder_that_one_tenant_writes_is_out_of_every_others_reach() {
    let pair = |a: (&str, &str), b: (&str, &str)| format!("{A}{}{B}{}", mount(a.0, a.1), mount(b.0, b.1));
    for text in [
        format!("{}{A}{B}", mount("data", "rw")),
        pair(("data", "rw"), ("link", "ro")),
        pair(("data", "overlay"), ("data/inner", "rw")),
        pair(("data", "rw"), ("data/inner", "ro")),
        format!("{TOOLS}{A}tools = ['notes.*']\n{B}tools = ['notes.read']\n"),
        format!("{TOOLS}{A}tools = ['notes.write']\n{B}{}", mount("data/inner", "ro")),
    ] {
        assert!(load(&text).expect_err(&text).problem.to_string().contains("can reach too"), "{text}");
        load(&format!("{text}[service]\nshared_folders = ['data']")).unwrap();
    }
    for text in [
        format!("{}{A}{B}", mount("data", "overlay")),
        format!("{}{A}{B}mounts = []", mount("data", "rw")),
        pair(("data", "rw"), ("other", "rw")),
        pair(("data", "ro"), ("data/inner", "ro")),
        format!("{TOOLS}{A}tools = ['notes.read']\n{B}tools = ['notes.list']"),
    ] {
        load(&text).expect(&text);
    }
}

#[test]
fn a_mistake_is_named_at_its_line() {
    for (text, line, phrase) in [
        ("[tenants.a]\n".into(), 1, "\"token\" is missing"),
        ("[tenants.a]\ntoken = ' '".into(), 2, "empty"),
        ("[tenants.a]\ntoken = []".into(), 2, "empty"),
        ("[tenants.a]\ntoken = 'hunter2é'".into(), 2, "ASCII"),
        ("[tenants.a]\ntoken = '${UNSET}'".into(), 2, "UNSET is not set"),
        ("[tenants.'a\"b']\ntoken = 't'".into(), 1, "cannot name a tenant"),
        (format!("{B}[tenants.c]\ntoken = 'hunter2-b'"), 4, "tenant \"b\" already has this token"),
        (format!("{B}[service]\nmetrics_token = '${{SET}}'"), 2, "metrics_token already has"),
        (format!("{A}max_runs = 0"), 3, "1 or more"),
        (format!("{A}rate = '5/'"), 3, "600/m"),
        (format!("{A}rate = '0/s'"), 3, "600/m"),
        (format!("{A}tool = []"), 3, "did you mean \"tools\""),
        (format!("{A}tools = ['f']"), 3, "define it"),
        (format!("{A}tools = ['shop']\n{TOOLS}"), 3, "\"shop.*\""),
        (format!("{A}tools = ['notes.reed']\n{TOOLS}"), 3, "did you mean \"notes.read\""),
        (format!("{A}tools = ['f']\n{TOOLS}"), 6, "for tenant \"a\""),
        (format!("{A}tools = ['f']\nsecrets = {{ KEY = '${{UNSET}}' }}\n{TOOLS}"), 4, "UNSET is not set"),
        (format!("{A}[tools.ungranted]\nhtp = 'GET http://127.0.0.1'"), 4, "did you mean \"http\""),
        ("[service]\nstore = 'hunter2@localhost'".into(), 2, "redis://"),
        ("[service]\nstore_lease = '10ms'".into(), 2, "\"1s\""),
    ] {
        let error = load(&text).expect_err(&text);
        assert!(error.line == line && error.problem.to_string().contains(phrase), "{text}\n{error}");
        assert!(!error.problem.to_string().contains("hunter2"), "{error}");
    }
}

#[test]
fn likely_mistakes_are_warned_of() {
    let warnings = |text: String| load(&text).unwrap().warnings.join("\n");
    assert!(warnings(format!("{A}secrets = {{ KYE = '${{UNSET}}' }}")).contains(":3: no tool of tenant \"a\" uses"));
    assert!(warnings(format!("{A}{B}{}", mount(".", "ro"))).contains(":5: tenant \"b\" can read this file"));
}

#[test]
fn other_commands_check_these_sections_but_need_none_of_their_variables() {
    let text = "[service]\nstore = '${STORE}'\n[tenants.a]\ntoken = '${TOKEN}'\nsecrets = { KEY = '${OTHER}' }\n";
    assert!(Config::parse(text, "p.toml", |_| None).unwrap().tools.is_empty());
    assert_eq!(Config::parse(&format!("{text}quota = 1"), "p.toml", |_| None).unwrap_err().line, 6);
}
