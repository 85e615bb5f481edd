//! What a model needs to be told about the sandbox and its tools.

use pysolate_contract::{Toolset, format_size};
use pysolate_runtime::{Error, Package};
use pysolate_sandbox::working_directory;
use pysolate_vfs::Access;

use crate::settings::{self, Config};

/// Typed Python stubs of the tools, after comments on what the sandbox has and lacks. It is ready for a prompt.
/// The packages that it lists are those of [`packages`](crate::packages()), in the default cache folder.
pub fn stubs(config: &Config) -> Result<String, Error> {
    let tools = Toolset::new(settings::of(config.clone())?.tools)?;
    let limits = &config.limits;
    let mut folders = String::from("/tmp (private, emptied after the run)");
    for mount in &config.mounts {
        let access = match mount.access() {
            Access::ReadOnly => "read-only",
            _ => "writable",
        };
        folders += &format!(", {} ({access})", mount.guest_path().escape_debug());
    }
    let packages = match &pysolate_packages::packages().into_iter().map(Package::name).collect::<Vec<_>>()[..] {
        [] => "It has no other packages, not even numpy or pandas.".into(),
        names => {
            format!("It also has {}, with no plotting or memory maps, and no other packages.", names.join(" and "))
        }
    };
    let mut text = include_str!("prompt.txt")
        .replace("{packages}", &packages)
        .replace(
            "{limits}",
            &format!("{:?}, {} of memory, {} tool calls", limits.timeout, format_size(limits.memory), limits.calls),
        )
        .replace("{directory}", &working_directory(&config.mounts).escape_debug().to_string())
        .replace("{folders}", &folders);
    if tools.iter().len() == 0 {
        text += "# There are no tools.\n";
    } else {
        text += include_str!("prompt_tools.txt");
        text += &tools.stubs();
    }
    Ok(text)
}

/// The tools' signatures, one to a line, in as much detail as fits `room` bytes.
#[doc(hidden)]
pub fn signatures(config: &Config, room: usize) -> Result<String, Error> {
    Ok(Toolset::new(settings::of(config.clone())?.tools)?.summary(room))
}
