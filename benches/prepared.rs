//! Staged arrays and families: a cold read behind a stream, a claim's time and memory, and members' time and memory.

use std::fs::{self, File};
use std::io;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::StreamExt;
use futures::future::try_join_all;
use pysolate::{
    Access, Config, Engine, Family, FamilyOptions, Mount, ObjectState, Package, Plm, Prepared, Run, RunResult, Runtime,
    Sharing, Status,
};
use tempfile::TempDir;

use crate::measure::{elapsed_ms, proc_mib, side_by_side, table, timed};
use crate::simulated::Gate;

const MIB: u64 = 1 << 20;
/// An unoptimised build only shows that the benchmark runs.
const ROUNDS: usize = if cfg!(debug_assertions) { 1 } else { 7 };
const LOAD: &str = "import numpy as np\ndataset = np.load('/workspace/input.npy', allow_pickle=False)\n";
/// How long the rest of a streamed program takes to arrive.
const WRITING: Duration = Duration::from_millis(500);
/// A file this old is judged by its times. A newer one is compared, byte for byte, at the claim.
const SETTLING: Duration = Duration::from_millis(3100);

/// A folder with a declared array of `<i8`.
struct Input {
    mib: u64,
    npy: Vec<u8>,
    folder: TempDir,
    config: Config,
}

pub async fn run(engine: &Engine) -> Result<()> {
    engine.set_up(Package::Numpy, |step| eprintln!("{step}"))?;
    let inputs = [Input::new(8)?, Input::new(80)?];
    tokio::time::sleep(SETTLING).await;
    table(&["array", "measure", "staged", "`--plm off`", "ratio"]);
    for input in &inputs {
        let runtime = Runtime::new(engine, input.config.clone())?;
        timed(runtime.run(LOAD)).await?;
        cold_read(input, &runtime).await?;
        peak_memory(input, &runtime).await?;
        warm_claim(input, &runtime, false).await?;
        warm_claim(input, &runtime, true).await?;
    }
    table(&["array", "members", "copy-on-write", "copy", "each with `np.load`"]);
    for input in &inputs {
        for members in [1, 4, 32] {
            families(input, engine, members).await?;
        }
    }
    Ok(())
}

impl Input {
    fn new(mib: u64) -> Result<Self> {
        let text = format!("{{'descr': '<i8', 'fortran_order': False, 'shape': ({}, 1024), }}", mib * 128);
        let mut npy = [b"\x93NUMPY\x01\x00\x76\x00", format!("{text:117}\n").as_bytes()].concat();
        npy.extend((0..mib * MIB / 8).flat_map(u64::to_le_bytes));
        // The system's temporary folder may be in memory.
        let (folder, mut config) = (tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?, Config::default());
        config.limits.timeout = Duration::from_secs(600);
        config.mounts.push(Mount::open(folder.path(), "/workspace", Access::ReadOnly)?);
        config.prepared.push(Prepared::new("/workspace/input.npy")?);
        fs::write(folder.path().join("input.npy"), &npy)?;
        let input = Self { mib, npy, folder, config };
        input.file()?.sync_all()?;
        Ok(input)
    }

    fn file(&self) -> io::Result<File> {
        File::open(self.folder.path().join("input.npy"))
    }

    /// Drops the file from the page cache. Only Linux can.
    fn evict(&self) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        rustix::fs::fadvise(self.file()?, 0, None, rustix::fs::Advice::DontNeed)?;
        Ok(())
    }

    fn row(&self, measure: &str, [staged, off]: [f64; 2], unit: &str) {
        println!("| {} MiB | {measure} | {staged:.2}{unit} | {off:.2}{unit} | {:.2} |", self.mib, staged / off);
    }
}

/// Streams the load, and seals it after a pause. It gives the result, and the milliseconds from the seal to the end.
async fn streamed(runtime: &Runtime, mode: Plm) -> Result<(RunResult, f64)> {
    let (sealed, when) = std::sync::mpsc::channel();
    let rest = async move {
        tokio::time::sleep(WRITING).await;
        sealed.send(Instant::now()).map(|()| "").map_err(io::Error::other)
    };
    let chunks = futures::stream::iter([Ok(LOAD)]).chain(futures::stream::once(rest));
    let (result, _) = timed(runtime.stream(chunks).plm(mode)).await?;
    let ms = elapsed_ms(when.recv()?);
    ensure!(mode == Plm::Off || result.objects[0].state == ObjectState::Claimed, "no claim: {:?}", result.objects);
    Ok((result, ms))
}

async fn cold_read(input: &Input, runtime: &Runtime) -> Result<()> {
    let mut longest_read = 0.0_f64;
    let [staged, off, staged_warm] = side_by_side(ROUNDS, async |which| {
        if which < 2 {
            input.evict()?;
        }
        let (result, ms) = streamed(runtime, if which == 1 { Plm::Off } else { Plm::Full }).await?;
        longest_read = result.objects.iter().fold(longest_read, |longest, object| longest.max(object.end_ms));
        Ok(ms)
    })
    .await?;
    let measure = format!(
        "seal to end, cold cache (a warm claim takes {staged_warm:.2} ms; every read ended by {longest_read:.0} ms of a {} ms stream)",
        WRITING.as_millis()
    );
    input.row(&measure, [staged, off], " ms");
    Ok(())
}

async fn warm_claim(input: &Input, runtime: &Runtime, just_changed: bool) -> Result<()> {
    let sample = async |which: usize| {
        if just_changed {
            input.file()?.set_modified(std::time::SystemTime::now())?;
        }
        Ok(streamed(runtime, [Plm::Full, Plm::Off][which]).await?.1)
    };
    let age = if just_changed { ", file just changed" } else { "" };
    input.row(&format!("seal to end, warm cache{age}"), side_by_side(ROUNDS, sample).await?, " ms");
    if !just_changed {
        let whole = async |which: usize| Ok(timed(runtime.run(LOAD).plm([Plm::Full, Plm::Off][which])).await?.1);
        input.row("whole run with nothing to overlap, warm cache", side_by_side(8 * ROUNDS, whole).await?, " ms");
    }
    Ok(())
}

/// Finds the least memory limit under which the load succeeds, and in the staged case is a claim.
async fn peak_memory(input: &Input, runtime: &Runtime) -> Result<()> {
    let (body, mut peaks) = (input.mib * MIB, [0.0; 2]);
    for (peak, mode) in peaks.iter_mut().zip([Plm::Full, Plm::Off]) {
        // With room for numpy's own read, staging gives way to that.
        let (mut too_little, mut enough) = (body / 2, if mode == Plm::Off { 4 * body } else { 2 * body });
        while enough - too_little > body / 200 {
            let mut limits = input.config.limits.clone();
            let tried = too_little.midpoint(enough);
            limits.memory = tried;
            let result = runtime.run(LOAD).plm(mode).limits(limits).await?;
            let loaded = result.status == Status::Ok && result.objects.iter().all(|it| it.bytes_copied == body);
            *(if loaded { &mut enough } else { &mut too_little }) = tried;
        }
        *peak = enough as f64 / body as f64;
    }
    input.row("peak guest memory", peaks, " × body");
    Ok(())
}

/// Each member sums the array and writes to one item. The time and the memory include making the family.
async fn families(input: &Input, engine: &Engine, members: usize) -> Result<()> {
    const WORK: &str = "dataset.sum()\ndataset[0, 0] = 1\n";
    let (mut config, (gate, tool)) = (input.config.clone(), Gate::new(members));
    config.tools.push(tool);
    let runtime = Runtime::new(engine, config.clone())?;
    let runs = |runtime: &Runtime, which: usize, tail: &str| -> Result<Vec<Run>> {
        let Some(&sharing) = [Sharing::CopyOnWrite, Sharing::Copy].get(which) else {
            return Ok((0..members).map(|_| runtime.run([LOAD, WORK, tail].concat()).plm(Plm::Off)).collect());
        };
        let mut options = FamilyOptions::default();
        options.sharing = sharing;
        let family = Family::from_npy(&input.npy, options)?;
        (0..members).map(|_| Ok(family.member(runtime.run([WORK, tail].concat()))?)).collect()
    };
    let times: [f64; 3] = side_by_side(ROUNDS.min(3), async |which| {
        let began = Instant::now();
        try_join_all(runs(&runtime, which, "")?.into_iter().map(timed)).await?;
        Ok(elapsed_ms(began))
    })
    .await?;

    print!("| {} MiB | {members} |", input.mib);
    for (which, ms) in times.into_iter().enumerate() {
        // A new engine has no slots left warm by earlier runs.
        let runtime = Runtime::new(&Engine::new()?, config.clone())?;
        timed(runtime.run("import numpy")).await?;
        let before = resident_mib();
        let during = gate.measure(runs(&runtime, which, "wait()")?, resident_mib).await?;
        let held = during.zip(before).map(|(during, before)| format!(", {:.0} MiB", during - before));
        print!(" {ms:.1} ms{} |", held.unwrap_or_default());
    }
    println!();
    Ok(())
}

/// Anonymous and shared pages, each counted once, and page tables. Only Linux tells.
fn resident_mib() -> Option<f64> {
    Some(proc_mib("smaps_rollup", &["Pss_Anon", "Pss_Shmem"]).ok()? + proc_mib("status", &["VmPTE"]).ok()?)
}
