//! Reads `[[prepared]]`. It opens nothing: each run looks for the file in its own mounts.

use pysolate_prepared::{Dtype, Prepared};

use crate::error::Fault;
use crate::table::Entry;

const EXAMPLE: &str = "[[prepared]], with two pairs of brackets, above each file's keys";

pub(crate) fn read(entry: Entry<'_>) -> Result<Vec<Prepared>, Fault> {
    let (mut all, mut paths) = (Vec::new(), std::collections::HashSet::new());
    for item in entry.list(EXAMPLE)? {
        let table = item.table(EXAMPLE)?.only(&["path", "blake3", "dtype", "shape", "max_bytes"])?;
        let path = table.require("path", "/workspace/input.npy")?;
        let mut prepared = Prepared::new(path.text()?.trim()).map_err(|error| path.fault(error.0))?;
        if !paths.insert(prepared.path().to_owned()) {
            return Err(path.fault(("this path is prepared twice", "keep one of its tables")));
        }
        prepared.blake3 = table.read("blake3", digest)?;
        prepared.dtype = table.read("dtype", dtype)?;
        prepared.shape =
            table.read("shape", |axes| axes.list("lengths, as in [1024, 1024]")?.map(Entry::count).collect())?;
        prepared.max_bytes = table.read("max_bytes", Entry::size)?;
        all.push(prepared);
    }
    Ok(all)
}

fn digest(entry: Entry<'_>) -> Result<[u8; 32], Fault> {
    let digest = blake3::Hash::from_hex(entry.text()?.trim());
    digest
        .map(Into::into)
        .map_err(|_| entry.fault(("\"blake3\" is not 64 hex digits", "write what b3sum prints for the file")))
}

fn dtype(entry: Entry<'_>) -> Result<Dtype, Fault> {
    entry.text()?.trim().parse().map_err(|_| {
        entry.fault((
            "\"dtype\" is not a boolean, integer, float or complex type",
            "write one like \"<i8\" or \"float32\"",
        ))
    })
}

#[cfg(test)]
mod tests {
    use crate::Config;

    fn parse(keys: &str) -> Result<Config, crate::ConfigError> {
        Config::parse(&format!("[[prepared]]\n{keys}\n"), "tools.toml", |_| None)
    }

    #[test]
    fn pins_are_read() {
        let pins = format!("blake3 = '{}'\ndtype = 'int64'\nshape = [2, 3]\nmax_bytes = '1KiB'", "aB".repeat(32));
        let config = parse(&format!("path = ' /data//./a.npy'\n{pins}\n[[prepared]]\npath = '/b'")).unwrap();
        let [pinned, bare] = &config.prepared[..] else { panic!("{config:?}") };
        assert_eq!((pinned.path(), pinned.blake3, pinned.max_bytes), ("/data/a.npy", Some([0xab; 32]), Some(1024)));
        assert_eq!((pinned.dtype, &pinned.shape), ("<i8".parse().ok(), &Some(vec![2, 3])));
        assert_eq!(bare, &pysolate_prepared::Prepared::new("/b").unwrap());
    }

    #[test]
    fn a_fault_names_its_line_and_its_fix() {
        for (keys, line, fix) in [
            ("dtype = '<i8'", 1, "add a line like path ="),
            ("path = 'a.npy'", 2, "as the program sees it"),
            ("path = '/a'\nblake3 = 'abc'", 3, "b3sum"),
            ("path = '/a'\ndtype = 'object'", 3, "\"float32\""),
            ("path = '/a'\nshape = 3", 3, "[1024, 1024]"),
            ("path = '/a'\nshape = [-1]", 3, "negative"),
            ("path = '/a'\nmax_byte = 3", 3, "max_bytes"),
            ("path = '/a'\n[[prepared]]\npath = '//a'", 4, "keep one"),
        ] {
            let error = parse(keys).unwrap_err();
            assert!(error.line == line && error.problem.to_string().contains(fix), "{keys}: {error}");
        }
    }
}
