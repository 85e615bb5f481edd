//! Builds the guest: componentize-py links and pre-initialises CPython, and the result is merged and compressed.
//!
//! Downloads and the pre-initialised component are cached outside the checkout, keyed by digests of their inputs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail};

const REQUIREMENTS: &str = "requirements.txt";
const HASH_SEED: &str = "hash_seed.wat";
/// Where its assembled form lies among the bootstrap's files.
const HASH_SEED_LIBRARY: &str = "_hash_seed.cpython-314-wasm32-wasi.so";
const INPUTS: [&str; 5] = [REQUIREMENTS, HASH_SEED, "componentize.py", "bootstrap", "../wit"];
/// All that goes into a guest with packages.
const SOURCES: [&str; 7] = [REQUIREMENTS, HASH_SEED, "componentize.py", "bootstrap", "../wit", "packages", "merge/src"];
const KEPT_COMPONENTS: usize = 4;

fn main() -> Result<()> {
    for input in SOURCES {
        println!("cargo::rerun-if-changed={input}");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").context("cargo sets OUT_DIR")?);
    let cache = user_cache().unwrap_or_else(|| out.clone());

    embed_sources(&out)?;

    let linked = cache.join(format!("linked-{}", digest(&INPUTS)?));
    publish(&linked, |folder| componentize(&cache, folder))?;
    let guest = pysolate_merge::merge(&fs::read(linked.join("guest.wasm"))?).context("merging the guest's modules")?;
    prune(&cache, &linked);
    println!("cargo::rustc-env=GUEST_DIGEST={}", blake3::hash(&guest));
    Ok(fs::write(out.join("guest.wasm.z"), miniz_oxide::deflate::compress_to_vec_zlib(&guest, 3))?)
}

/// Writes the list that `SOURCES` in the library includes, with paths from the repository's root.
fn embed_sources(out: &Path) -> Result<()> {
    let library = format!("python-wasi/bootstrap/{HASH_SEED_LIBRARY}");
    let mut list = format!("&[({library:?}, &{:?}),\n", wat::parse_file(HASH_SEED)?);
    for input in SOURCES {
        for file in files(Path::new(input))? {
            let name = file.strip_prefix("..").map_or_else(|_| Path::new("python-wasi").join(&file), Path::to_owned);
            list += &format!("({name:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {file:?}))),\n");
        }
    }
    println!("cargo::rustc-env=SOURCES_DIGEST={}", digest(&SOURCES)?);
    Ok(fs::write(out.join("sources.rs"), list + "]")?)
}

fn user_cache() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let base = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")))?;
    let cache = base.join("pysolate-build");
    fs::create_dir_all(&cache).ok()?;
    tempfile::tempfile_in(&cache).ok().map(|_| cache)
}

fn digest(inputs: &[&str]) -> Result<String> {
    let mut hasher = blake3::Hasher::new();
    for input in inputs {
        for file in files(Path::new(input))? {
            hasher.update(file.as_os_str().as_encoded_bytes()).update(blake3::hash(&fs::read(&file)?).as_bytes());
        }
    }
    Ok(hasher.finalize().to_hex()[..24].to_owned())
}

/// The source files at or below `path`, in a fixed order.
fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut found = Vec::new();
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        if entry.file_name() != "__pycache__" && !entry.file_name().as_encoded_bytes().starts_with(b".") {
            found.extend(files(&entry.path())?);
        }
    }
    found.sort();
    Ok(found)
}

/// Makes `folder` appear whole or not at all, so that an interrupted or concurrent build leaves nothing partial.
fn publish(folder: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    if folder.exists() {
        return Ok(());
    }
    let scratch = tempfile::tempdir_in(folder.parent().context("a cache entry has a parent")?)?;
    fill(scratch.path())?;
    match fs::rename(scratch.path(), folder) {
        Err(error) if !folder.exists() => Err(error.into()),
        _ => Ok(()),
    }
}

fn prune(cache: &Path, current: &Path) {
    let entries = fs::read_dir(cache).into_iter().flatten().flatten();
    let mut older: Vec<_> = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with("linked-") && entry.path() != current)
        .collect();
    older.sort_by_key(|entry| entry.metadata().and_then(|data| data.modified()).ok());
    for entry in older.iter().rev().skip(KEPT_COMPONENTS - 1) {
        // What cannot be removed only takes up space.
        let _ = fs::remove_dir_all(entry.path());
    }
}

fn componentize(cache: &Path, folder: &Path) -> Result<()> {
    let packages = cache.join(format!("packages-{}", digest(&[REQUIREMENTS])?));
    publish(&packages, |target| {
        let options = ["--quiet", "--no-deps", "--no-compile", "--only-binary=:all:", "--require-hashes"];
        let scratch = tempfile::tempdir()?;
        run(pip(scratch.path()).args(["install", "-r", REQUIREMENTS]).args(options).arg("--target").arg(target))
            .context(
                "cannot download componentize-py; install pip (python3-pip on Debian) and check that it reaches PyPI",
            )
    })?;

    // The guest may write where it imports from, so it gets a copy.
    let stage = tempfile::tempdir()?;
    for (root, tree) in [(Path::new("bootstrap"), ""), (&packages, "tzdata")] {
        for file in files(&root.join(tree))? {
            let target = stage.path().join(file.strip_prefix(root)?);
            fs::create_dir_all(target.parent().context("a file has a parent")?)?;
            fs::copy(&file, target)?;
        }
    }
    fs::write(stage.path().join(HASH_SEED_LIBRARY), wat::parse_file(HASH_SEED)?)?;
    let mut command = python();
    command.arg("componentize.py").arg(&packages).args(["-d", "../wit", "-w", "guest", "componentize", "-p"]);
    command.arg(stage.path()).args(["_pysolate.app", "-o"]).arg(folder.join("guest.wasm"));
    run(&mut command).context("componentize-py could not build the guest")
}

fn python() -> Command {
    unisolated(Command::new(env::var_os("PYSOLATE_PYTHON").unwrap_or_else(|| "python3".into())))
}

/// While pip builds the wheel, it sets these to hide every installed package, itself included.
fn unisolated(mut python: Command) -> Command {
    python.env_remove("PYTHONPATH").env_remove("PYTHONNOUSERSITE");
    python
}

/// An environment that has no pip, such as one from uv, can still make one that has.
fn pip(scratch: &Path) -> Command {
    let borrowed =
        run(python().args(["-c", "import pip"])).is_err() && run(python().args(["-m", "venv"]).arg(scratch)).is_ok();
    let mut pip = if borrowed { unisolated(Command::new(scratch.join("bin/python"))) } else { python() };
    // These guard the user's own packages, which an install into the cache does not touch.
    pip.args(["-m", "pip"]).envs([("PIP_REQUIRE_VIRTUALENV", "0"), ("PIP_USER", "0")]);
    pip
}

fn run(command: &mut Command) -> Result<()> {
    let output = command
        .output()
        .context("building the guest needs Python 3.9 or later; put python3 on PATH, or name one in PYSOLATE_PYTHON")?;
    if !output.status.success() {
        bail!("{}{}", String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    }
    Ok(())
}
