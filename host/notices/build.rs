//! Gathers the notices: the crates' own through cargo-bundle-licenses, and the guest's from the SPDX licence list.

use std::collections::{BTreeMap, BTreeSet};
use std::{env, fs};

use anyhow::{Context, Result};
use bundle_licenses_lib::bundle::BundleBuilder;
use bundle_licenses_lib::finalized_license::LICENSE_NOT_FOUNT_TEXT;

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=../../Cargo.lock");
    let mut users = BTreeMap::<String, BTreeSet<String>>::new();
    for part in include_str!("guest.txt").lines().filter(|line| !line.starts_with('#')) {
        let (licence, part) = part.split_once(": ").context("a line of guest.txt has no licence")?;
        users.entry(standard_text(licence)?).or_default().insert(format!("In the guest, under {licence}: {part}"));
    }

    // From the workspace's root, it lists what any of the members depends on.
    env::set_current_dir("../..")?;
    for library in BundleBuilder::new().exec()?.third_party_libraries() {
        for found in &library.licenses {
            let is_missing = found.text == LICENSE_NOT_FOUNT_TEXT;
            let text = if is_missing { standard_text(&found.license)? } else { found.text.trim().replace('\r', "") };
            let (name, version, terms) = (&library.package_name, &library.package_version, &library.license);
            users.entry(text).or_default().insert(format!("{name} {version}, under {terms}: {}", library.repository));
        }
    }

    let section = |(text, parts)| format!("\n{:=<80}\n{}\n\n{text}\n", "", Vec::<String>::from_iter(parts).join("\n"));
    let notices = format!("Third-party software in Pysolate\n{}", users.into_iter().map(section).collect::<String>());
    Ok(fs::write(env::var("OUT_DIR")? + "/THIRD-PARTY-NOTICES.txt", notices)?)
}

fn standard_text(licence: &str) -> Result<String> {
    let text = |id| spdx::license_id(id).map(|it| it.text()).or_else(|| Some(spdx::exception_id(id)?.text()));
    let texts: Option<Vec<_>> = licence.split(" WITH ").map(text).collect();
    Ok(texts.with_context(|| format!("SPDX has no text for {licence}"))?.join("\n").trim().to_owned())
}
