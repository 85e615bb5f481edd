//! The `setup` command.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use pysolate::Requirements;

use crate::progress::Steps;

#[derive(Args)]
pub struct Arguments {
    /// Also set these up: any pure-Python package or wheel, or compression, numpy, pandas, matplotlib, pillow, scipy,
    /// scikit-learn or statsmodels, which are compiled once. `science` is all of those and more
    #[arg(value_name = "NAME[==VERSION]")]
    packages: Vec<String>,
    /// Also set up the packages in a requirements file
    #[arg(short, long, value_name = "FILE")]
    requirement: Vec<PathBuf>,
    /// Take a pure-Python package away
    #[arg(long, value_name = "NAME")]
    remove: Vec<String>,
    /// Then write the guest of the compiled packages to a file, for other machines
    #[arg(long, value_name = "FILE", requires = "packages")]
    export: Option<PathBuf>,
    /// Take a guest from a file that --export wrote, in place of building it
    #[arg(long, value_name = "FILE", conflicts_with_all = ["packages", "requirement", "remove"])]
    import: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let (engine, mut steps) = (crate::load::engine()?, Steps::new());
    let mut wanted = Requirements::from_iter(arguments.packages);
    (wanted.files, wanted.remove) = (arguments.requirement, arguments.remove);
    let summary = match arguments.import {
        Some(file) => format!("Programs can import {}.\n", engine.import_guest(&file, |step| steps.show(step))?),
        None => engine.set_up_all(wanted, arguments.export.as_deref(), |step| steps.show(step))?,
    };
    crate::process::print(summary.as_bytes())
}
