//! The decoder takes its grammar and nothing else.

use super::npy;
use crate::{Dtype, Header, NpyError, Schema};

fn decode(text: &str, body: usize) -> Result<Schema, NpyError> {
    let bytes = npy(text, &vec![0; body]);
    Header::decode(&bytes, bytes.len() as u64).map(|header| header.schema)
}

fn with(descr: &str, shape: &str, body: usize) -> Result<Schema, NpyError> {
    decode(&format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}"), body)
}

#[test]
fn other_writers_may_order_quote_and_space_a_header_their_own_way() {
    let schema = Schema::new(">i2".parse().unwrap(), [2, 3], true);
    assert_eq!(decode("{\"shape\":(2,3),'fortran_order':True,'descr':\">i2\"}", 12), Ok(schema.clone()));
    assert_eq!(decode("{ 'descr' : '>i2' , 'fortran_order' : True , 'shape' : ( 2 , 3 , ) , }   ", 12), Ok(schema));
}

#[test]
fn only_plain_numbers_are_taken() {
    for descr in ["'|O'", "'<U2'", "'|S8'", "'<M8[D]'", "'|V8'", "[('a', '<i8')]", "'i8'", "'=i8'", "'<i3'", "'int64'"]
    {
        assert_eq!(with(descr, "(1,)", 8), Err(NpyError::Dtype), "{descr}");
    }
    assert_eq!("int64".parse::<Dtype>(), "<i8".parse());
    assert_eq!("bool".parse::<Dtype>().unwrap().to_string(), "|b1");
}

#[test]
fn a_header_is_never_evaluated() {
    for shape in ["(1)", "(1L,)", "(01,)", "(-1,)", "(1.0,)", "(True,)", "[1]", "(,)", "(1,,)", "(2-1,)", "(1,", "f()"]
    {
        assert_eq!(with("'<i8'", shape, 8), Err(NpyError::Header), "{shape}");
    }
    let good = "'descr': '<i8', 'fortran_order': False, 'shape': ()";
    assert!(decode(&format!("{{{good}}}"), 8).is_ok());
    for text in [
        format!("{{{good}, 'shape': ()}}"),
        format!("{{{good}, 'more': 1}}"),
        format!("{{{good}}} x"),
        format!("{{{good}}}\n"),
        format!("{{{good}}}{}", " ".repeat(10_000)),
        "{'descr': '<i8', 'shape': ()}".into(),
        "{'descr': '<i8', 'fortran_order': 0, 'shape': ()}".into(),
    ] {
        assert_eq!(decode(&text, 8), Err(NpyError::Header), "{text}");
    }
}

#[test]
fn sizes_must_fit_the_file_and_a_guest() {
    assert_eq!(with("'<i8'", "(2,)", 15), Err(NpyError::Length { found: 15, needed: 16 }));
    assert_eq!(with("'<i8'", "(2,)", 17), Err(NpyError::Length { found: 17, needed: 16 }));
    let (many, huge) = (format!("({})", "1,".repeat(65)), format!("({},)", "9".repeat(30)));
    for shape in ["(268435456,)", "(4294967296, 4294967296)", "(0, 4294967296)", &many, &huge] {
        assert_eq!(with("'<i8'", shape, 0), Err(NpyError::Shape), "{shape}");
    }
    assert_eq!(Header::decode(b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", u64::MAX), Err(NpyError::Header));
    assert_eq!(Header::decode(b"\x93NUMPY\x04\x00\x00\x00", 10), Err(NpyError::Version));
    assert_eq!(Header::decode(b"PK\x03\x04", 4), Err(NpyError::Magic));
}
