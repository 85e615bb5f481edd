//! From a configuration to what the runtime takes. Without the `config` feature, the two are one type.

#[cfg(feature = "config")]
pub use pysolate_config::Config;
use pysolate_contract::ToolDef;
#[cfg(not(feature = "config"))]
pub use pysolate_runtime::Settings as Config;
use pysolate_runtime::{Error, Settings};

pub(crate) fn of(config: Config) -> Result<Settings, Error> {
    #[cfg(feature = "config")]
    if let Some(server) = config.unconnected() {
        return Err(Error::NotConnected(server.to_owned()));
    }
    config.tools.iter().try_for_each(ToolDef::check)?;
    let mut settings = Settings::default();
    Config {
        limits: settings.limits,
        mounts: settings.mounts,
        tools: settings.tools,
        prepared: settings.prepared,
        packages: settings.packages,
        ..
    } = config;
    Ok(settings)
}
