//! Assembles `src/native.wat`.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src/native.wat");
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("native.wasm"), wat::parse_file("src/native.wat")?)?)
}
