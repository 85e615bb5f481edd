//! The `setup` command.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use pysolate::Package;

use crate::progress::Steps;

#[derive(Args)]
pub struct Arguments {
    /// Also build a guest with numpy or pandas in it. This takes minutes, once
    #[arg(value_name = "numpy|pandas")]
    package: Option<Package>,
    /// Then write that guest to a file, for other machines
    #[arg(long, value_name = "FILE", requires = "package")]
    export: Option<PathBuf>,
    /// Take a guest from a file that --export wrote, in place of building it
    #[arg(long, value_name = "FILE", conflicts_with = "package")]
    import: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let engine = crate::load::engine()?;
    let mut steps = Steps::new();
    let package = match (arguments.package, arguments.import) {
        (Some(package), _) => engine.set_up(package, |step| steps.show(step)).map(|()| package)?,
        (None, Some(file)) => engine.import_guest(&file, |step| steps.show(step))?,
        (None, None) => return Ok(()),
    };
    if let Some(file) = arguments.export {
        engine.export_guest(package, &file)?;
    }
    crate::process::print(format!("Programs can import {package}.\n").as_bytes())
}
