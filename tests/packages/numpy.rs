//! What numpy does in the guest.

use std::collections::HashSet;

use pysolate::Package::Numpy;

use super::{prints_as_on_a_desktop, set_up};
use crate::cli::support::{Ended, Folder};

fn run(source: &str, flags: &str) -> Ended {
    set_up(Numpy);
    Folder::new().run(format!("import numpy as np\n{source}"), &format!("--timeout 5m {flags}"))
}

#[test]
fn a_varied_program_gives_a_desktops_results() {
    set_up(Numpy);
    prints_as_on_a_desktop("numpy_varied.py", "");
}

#[test]
fn linear_algebra_gives_a_desktops_results() {
    set_up(Numpy);
    prints_as_on_a_desktop("numpy_algebra.py", "");
}

#[test]
fn arrays_go_to_and_from_private_and_mounted_files() {
    set_up(Numpy);
    prints_as_on_a_desktop("numpy_files.py", "");
    prints_as_on_a_desktop("numpy_files.py", "--mount .:/workspace:rw");
}

#[test]
fn methods_that_c_declares_with_too_few_parameters_can_be_called() {
    run(
        "import copy\nprint(copy.copy(np.float32(2)), np._core._multiarray_umath._array_converter(1).scalar_input)",
        "",
    )
    .prints("2.0 (True,)\n");
}

#[test]
fn a_full_disk_raises() {
    run("np.save('a', np.ones(1 << 20))", "--max-disk 1MiB").fails(1, &["OSError"]);
}

#[test]
fn each_run_draws_new_numbers() {
    for source in [
        "print(np.random.rand())",
        "print(np.random.default_rng().random())",
        "print(np.random.RandomState().rand())",
        "from numpy.random.mtrand import randn\nprint(randn())",
        "from numpy import *\nprint(random.get_state()[1][1:3])",
        "import numpy.matlib\nprint(numpy.matlib.rand(1))",
    ] {
        let draws: HashSet<_> = (0..3).map(|_| run(source, "").fails(0, &[]).stdout.clone()).collect();
        assert_eq!(draws.len(), 3, "{source}");
    }
    let seeded = "np.random.seed(1)\nimport numpy.random.mtrand\nprint(numpy.random.randint(1000))";
    run(seeded, "").prints("37\n");
}

#[test]
fn every_public_module_can_be_imported() {
    let source = "
import importlib, pkgutil
names = [found.name for found in pkgutil.iter_modules(np.__path__) if found.name[0] != '_']
for name in names:
    importlib.import_module(f'numpy.{name}')
print({'fft', 'ma', 'polynomial', 'testing'} <= set(names))";
    assert_eq!(run(source, "").fails(0, &[]).stdout, "True\n");
}

#[test]
fn running_out_of_memory_raises() {
    run("try: np.ones(1 << 25)\nexcept MemoryError: print('caught')", "--memory 64MiB").prints("caught\n");
    // The arrays fit, and the transform's own buffers, which C++ allocates, do not.
    let transform = "a = np.ones(1_000_003, complex)\ntry: np.fft.fft(a)\nexcept MemoryError: print('caught')";
    run(transform, "--memory 64MiB").prints("caught\n");
}

#[test]
fn the_guest_holds_no_path_of_the_machine_that_built_it() {
    let source =
        "print(np.__file__, np._core._multiarray_umath.__file__, '/packages/' in str(np.show_config('dicts')))";
    run(source, "")
        .prints("/python/numpy/__init__.py /python/numpy/_core/_multiarray_umath.cpython-314-wasm32-wasi.so False\n");
}

#[test]
fn floating_point_faults_are_reported_as_on_a_desktop() {
    set_up(Numpy);
    prints_as_on_a_desktop("numpy_faults.py", "");
}

#[test]
fn scalars_are_plain_data_and_the_hash_seed_is_every_guests() {
    let source = "[np.int8(1), np.float32(0.5), np.True_, np.datetime64('2026-01-02'), hash('a')]";
    let expected = serde_json::json!([1, 0.5, true, "2026-01-02", -468_864_544]);
    assert_eq!(run(source, "--json").json()["value"], expected);
    assert_eq!(crate::cli::support::run("hash('a')", "--json").json()["value"], expected[4]);
}
