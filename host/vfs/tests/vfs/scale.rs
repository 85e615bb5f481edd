//! Large files and directories. Quadratic work would make these tests run for minutes.

use std::fs;

use pysolate_vfs::{Access, Errno, Exceeded, Quota};

use crate::support::{Guest, ROOMY, folder, on_each_writable};

#[test]
fn appending_200_mb_in_small_writes() {
    let mut guest = Guest::of(&[], ROOMY);
    let file = guest.open("tmp/f", "wc").unwrap();
    (0..200_000).for_each(|_| guest.append(file, &[7; 1000]).unwrap());
    assert_eq!(guest.stat(file).unwrap().len, 200_000_000);
}

#[test]
fn a_hundred_thousand_files_in_memory() {
    let real = folder(&[]);
    let mut guest = Guest::new(real.path(), Access::Overlay);
    let names: Vec<_> = (0..100_000).map(|n| format!("{n:06}")).collect();
    names.iter().for_each(|name| guest.write(&format!("ws/{name}"), "").unwrap());
    assert_eq!(guest.list("ws").unwrap(), names);
    assert_eq!(guest.changes().len(), names.len());
}

/// The names are long enough to fill more than one window of the listing cache.
#[test]
fn a_huge_real_directory_merges_with_its_upper_layer() {
    const COUNT: usize = 101_000;
    let real = folder(&[]);
    let name = |n: usize| format!("{n:06}{}", "x".repeat(150));
    for n in 0..COUNT {
        // Links are far quicker to make than files.
        let (path, first) = (real.path().join(name(n)), real.path().join(name(n - n % 1000)));
        if n % 1000 == 0 { fs::write(path, "") } else { fs::hard_link(first, path) }.unwrap();
    }
    let mut guest = Guest::with_quota(real.path(), Access::Overlay, Quota { entries: 200, ..ROOMY });
    let mut expected: Vec<_> = (0..COUNT).map(name).collect();
    for n in (0..COUNT).step_by(600) {
        guest.mkdir(&format!("ws/{n:06}")).unwrap();
        expected.push(format!("{n:06}"));
    }
    expected.sort();
    assert!(guest.list("ws").unwrap() == expected);

    let deleted = (0..COUNT).take_while(|&n| guest.unlink(&format!("ws/{}", name(n))).is_ok()).count();
    assert_eq!((deleted, guest.exceeded()), (100_200, Some(Exceeded::Entries)));
    expected.retain(|kept| kept.len() == 6 || *kept >= name(deleted));
    assert!(guest.list("ws").unwrap() == expected);
}

#[test]
fn many_listings_interleave_while_entries_are_removed() {
    on_each_writable(ROOMY, |guest, at| {
        let names: Vec<_> = (0..200).map(|n| format!("{n:03}")).collect();
        names.iter().for_each(|name| guest.write(&at(name), "").unwrap());
        let dir = guest.open(&at(""), "rd").unwrap();
        let mut listings: Vec<_> = (0..50).map(|_| guest.read_dir(dir).unwrap()).collect();
        let mut orphan = guest.read_dir(dir).unwrap();
        for name in &names {
            for listing in &mut listings {
                assert_eq!(guest.next_entry(listing).unwrap().unwrap().name, *name);
            }
            guest.unlink(&at(name)).unwrap();
        }
        assert_eq!(guest.next_entry(&mut listings[0]), Ok(None));
        guest.close(dir);
        assert_eq!((0..200).find_map(|_| guest.next_entry(&mut orphan).err()), Some(Errno::BadDescriptor));
    });
}
