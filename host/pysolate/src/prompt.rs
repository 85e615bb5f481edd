//! What a model needs to be told about the sandbox and its tools.

use std::collections::BTreeSet;

use pysolate_contract::{Toolset, format_size};
use pysolate_runtime::{Error, Package};
use pysolate_sandbox::working_directory;
use pysolate_vfs::Access;

use crate::settings::{self, Config};

/// What lasts from one of a model's programs to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kept {
    /// Each is a run of its own.
    Nothing,
    /// They are the cells of one session.
    Session,
    /// The model chooses, by naming a session or not.
    WithName,
}

/// Stubs of more bytes than this give way to an overview of the namespaces, and a program finds them by searching.
pub const STUB_BUDGET: usize = 48 << 10;
const OVERVIEW: usize = 12 << 10;

const CELLS: &str = "variables, functions, imports, open files and private files are kept for the next, also after an \
    exception. A cell that passes a limit is undone, apart from its tool calls and permanent changes.";

/// Typed Python stubs of the tools, after comments on what the sandbox has and lacks. It is ready for a prompt.
/// The packages that it lists are those of [`packages`](crate::packages()), in the default cache folder.
pub fn stubs(config: &Config) -> Result<String, Error> {
    stubs_for(config, Kept::Nothing)
}

/// The same, for programs that may be cells.
pub fn stubs_for(config: &Config, kept: Kept) -> Result<String, Error> {
    stubs_within(config, kept, STUB_BUDGET)
}

/// The same, with another budget than [`STUB_BUDGET`].
pub fn stubs_within(config: &Config, kept: Kept, budget: usize) -> Result<String, Error> {
    let tools = toolset(config)?;
    let limits = &config.limits;
    let (kept, private) = match kept {
        Kept::Nothing => ("No variable is kept between runs.".into(), "dropped after the run"),
        Kept::Session => (format!("Each program is a cell: its {CELLS}"), "kept in the session"),
        Kept::WithName => (
            format!("With no `session`, no variable is kept. Programs with the same one are cells, whose {CELLS}"),
            "kept only in a session",
        ),
    };
    let has_tmp = config.mounts.iter().any(|mount| mount.guest_path() == "/tmp");
    let mut folders = Vec::from_iter((!has_tmp).then(|| format!("/tmp (private, {private})")));
    for mount in &config.mounts {
        let access = match mount.access() {
            Access::ReadOnly => "read-only".into(),
            Access::Overlay => format!("writable; changes are private, and {private}"),
            _ => "writable; changes are permanent".into(),
        };
        folders.push(format!("{} ({access})", mount.guest_path().escape_debug()));
    }
    let mut text = include_str!("prompt.txt")
        .replace("{kept}", &kept)
        .replace("{packages}", &packages(config)?)
        .replace(
            "{limits}",
            &format!("{:?}, {} of memory, {} tool calls", limits.timeout, format_size(limits.memory), limits.calls),
        )
        .replace("{directory}", &working_directory(&config.mounts).escape_debug().to_string())
        .replace("{folders}", &folders.join(", "));
    if tools.iter().len() == 0 {
        text += "# There are no tools.\n";
    } else {
        text += include_str!("prompt_tools.txt");
        text += &Some(tools.stubs()).filter(|stubs| stubs.len() <= budget).unwrap_or_else(|| {
            let search = include_str!("prompt_search.txt").replace("{count}", &tools.iter().len().to_string());
            search + &tools.overview(OVERVIEW.min(budget))
        });
    }
    Ok(text)
}

fn packages(config: &Config) -> Result<String, Error> {
    let compiled = pysolate_packages::packages();
    let pure = pysolate_packages::distributions(config.packages.as_deref())?;
    let modules =
        pure.iter().filter(|it| it.requested).flat_map(|it| &it.modules).filter(|name| !name.starts_with('_'));
    let modules = modules.map(String::as_str).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(", ");
    let names: Vec<_> = compiled.iter().map(|package| package.name()).collect();
    let built_in = match compiled.last() {
        None => "It has no bz2, lzma, zstd, numpy or pandas",
        Some(Package::Compression) => "It has no numpy or pandas",
        Some(Package::Numpy) => "It also has numpy, with no plotting or memory maps",
        Some(Package::Pandas) => "It also has numpy and pandas, with no plotting or memory maps",
        Some(_) => &format!("It also has PIL, {}, where `plt.show()` returns the figures", names.join(", ")),
    };
    Ok(match &*modules {
        "" => format!("{built_in}, and no other packages."),
        modules => format!("{built_in}. It can also import {modules}."),
    })
}

/// The tools, for a front end that describes them in its own way.
#[doc(hidden)]
pub fn toolset(config: &Config) -> Result<Toolset, Error> {
    Ok(Toolset::new(settings::of(config.clone())?.tools)?)
}
