//! Connecting from Rust.

use std::thread;

use futures::executor::block_on;
use pysolate::tool::{Call, Failure, FailureKind};
use pysolate::{Config, Engine, Error, Runtime, Value};

use super::support::{await_ends, with_program};
use crate::cli::support::Folder;

fn load(folder: &Folder) -> Config {
    Config::load(folder.path("p.toml")).unwrap()
}

fn call(config: &Config, name: &str, arguments: Vec<Value>) -> Result<Value, Failure> {
    let tool = config.tools.iter().find(|tool| &*tool.name == name).unwrap();
    let call = Call::new(tool.bind(arguments, Vec::new()).unwrap(), 1 << 20);
    block_on(tool.tool.call(&call)).map(|reply| reply.value)
}

#[test]
fn a_configuration_that_lacks_its_servers_tools_is_refused() {
    let config = load(&with_program("raw.py", ""));
    let engine = Engine::builder().max_guests(1).build().unwrap();
    let errors =
        [pysolate::stubs(&config).err(), pysolate::explain(&config, b"").err(), Runtime::new(&engine, config).err()];
    assert!(
        errors.iter().all(|error| matches!(error, Some(Error::NotConnected(name)) if name == "shop")),
        "{errors:?}"
    );
}

#[test]
fn a_server_outlasts_the_thread_that_started_it_and_ends_with_its_last_tool() {
    let folder = with_program("raw.py stubborn", "");
    let config = load(&folder);
    let config = thread::spawn(|| block_on(config.connect()).unwrap()).join().unwrap();
    let count = config.tools.len();
    let config = block_on(config.connect()).unwrap();
    assert_eq!(config.tools.len(), count);
    call(&config, "shop.spawn", Vec::new()).unwrap();
    drop(config);
    await_ends(&folder, 2);
}

#[test]
fn a_failure_claims_no_effect_only_when_that_is_certain() {
    let folder = with_program("raw.py", "[tools.'shop.ignore']\ntimeout = '50ms'");
    let config = block_on(load(&folder).connect()).unwrap();
    let kind = |name, arguments| call(&config, name, arguments).unwrap_err().kind;
    let reply = |text: &str| kind("shop.reply", vec![text.into()]);
    assert_eq!(reply(r#""result": {"isError": true}"#), FailureKind::Definite);
    assert_eq!(reply(r#""error": {"code": -32602, "message": ""}"#), FailureKind::Definite);
    assert_eq!(reply(r#""error": {"code": -32603, "message": ""}"#), FailureKind::Unknown);
    assert_eq!(kind("shop.ignore", Vec::new()), FailureKind::Unknown);
    assert_eq!(kind("shop.die", Vec::new()), FailureKind::Unknown);
    block_on(config.servers.close());
    assert_eq!(kind("shop.pid", Vec::new()), FailureKind::Transient);
}
