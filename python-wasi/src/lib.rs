//! Pysolate's CPython guest: a pre-initialised WebAssembly component, built with the project and embedded.

/// The BLAKE3 digest of [`component`], in hexadecimal.
pub const DIGEST: &str = env!("GUEST_DIGEST");

/// What it takes to build a guest with packages in it: each file's path, and its contents.
pub static SOURCES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));

/// Identifies [`SOURCES`]. Unlike [`DIGEST`], it is the same wherever this version is built.
pub const SOURCES_DIGEST: &str = env!("SOURCES_DIGEST");

static COMPRESSED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/guest.wasm.z"));

/// Decompresses the component. It implements the world in `wit/guest.wit`.
pub fn component() -> Vec<u8> {
    miniz_oxide::inflate::decompress_to_vec_zlib(COMPRESSED).expect("the build script compressed it")
}
