//! What the commands load before they start: the configuration, the source, a recording and the engine.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, ensure};
use futures::executor::block_on;
use pysolate::tool::ToolDef;
use pysolate::{Config, Engine, Limits, Recording, Servers, Value};

use crate::process::complain;
use crate::progress::Progress;

/// The command's MCP servers, for [`disconnect`].
static SERVERS: OnceLock<Servers> = OnceLock::new();

/// The configuration, with its MCP servers connected.
pub fn config(path: Option<&Path>) -> Result<Config> {
    Ok(warned(block_on(unconnected_config(path)?.connect())?))
}

/// What one of a service's tenants has.
pub fn tenant(path: &Path, name: &str) -> Result<Config> {
    let tenant = pysolate_config::TenantConfig::load(path, name)?;
    SERVERS.get_or_init(|| tenant.config.servers.clone());
    Ok(warned(block_on(tenant.connect())?.config))
}

pub fn warned(config: Config) -> Config {
    config.warnings.iter().for_each(|warning| complain(format_args!("warning: {warning}")));
    config
}

pub fn client_tools(path: &Path) -> Result<Vec<ToolDef>> {
    let mut json = Vec::new();
    let mut read = || {
        File::open(path)?.take(64 << 20).read_to_end(&mut json)?;
        let declared =
            Value::from_json(&json).map_err(|error| anyhow!("it is not JSON: {error}; write a list of tools"))?;
        anyhow::Ok(pysolate_config::client_tools(&declared)?)
    };
    read().with_context(|| format!("--client-tools {}", path.display()))
}

pub fn unconnected_config(path: Option<&Path>) -> Result<Config> {
    let config = path.map(Config::load).transpose()?.unwrap_or_default();
    SERVERS.get_or_init(|| config.servers.clone());
    Ok(config)
}

/// Lets the MCP servers hear of cancelled calls and exit in their own way. Otherwise the end of the process kills them.
pub fn disconnect() {
    if let Some(servers) = SERVERS.get() {
        block_on(servers.close());
    }
}

pub fn recording(path: &Path) -> Result<Recording> {
    /// Room for a full journal, and for the program and its output.
    const MAX_BYTES: u64 = 1 << 30;
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes));
    read.map_err(|error| anyhow!("--replay {}: {error}; name a file that --record wrote", path.display()))?;
    Recording::from_bytes(&bytes).with_context(|| format!("--replay {}", path.display()))
}

pub fn engine() -> Result<Engine> {
    // The program's guest, and its scout.
    engine_for(2)
}

pub fn engine_for(guests: u32) -> Result<Engine> {
    let mut progress = None;
    Ok(Engine::builder().max_guests(guests).on_compile(|| progress = Some(Progress::show())).build()?)
}

pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Reads a program, stopping one byte past the limit on its size.
pub fn source(path: &Path, limits: &Limits) -> Result<Vec<u8>> {
    let mut source = Vec::new();
    let mut read = |reader: &mut dyn Read| reader.take(limits.source.saturating_add(1)).read_to_end(&mut source);
    let outcome =
        if is_stdin(path) { read(&mut io::stdin()) } else { File::open(path).and_then(|mut file| read(&mut file)) };
    outcome.map_err(|error| {
        let problem = match error.kind() {
            io::ErrorKind::NotFound => "there is no such file; check the path, or use - for standard input".into(),
            io::ErrorKind::IsADirectory => "it is a folder; name the Python file in it".into(),
            io::ErrorKind::PermissionDenied => "this user may not read it; change its permissions".into(),
            _ => error.to_string(),
        };
        anyhow!("{}: cannot read the program: {problem}", path.display())
    })?;
    Ok(source)
}

/// Reads a program that must be within the limit on its size.
pub fn whole_source(path: &Path, limits: &Limits) -> Result<Vec<u8>> {
    let source = source(path, limits)?;
    ensure!(
        source.len() as u64 <= limits.source,
        "{}: the program is longer than {} bytes; raise `source` under [limits] in the configuration",
        path.display(),
        limits.source
    );
    Ok(source)
}
