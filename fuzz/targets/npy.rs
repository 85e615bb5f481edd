//! A header that the decoder accepts means the same when it is read as numpy reads it, as a Python literal, and
//! describes the file's length exactly. A header that numpy would write is accepted.

#![no_main]

use libfuzzer_sys::fuzz_target;
use pysolate_fuzz::cost::within;
use pysolate_prepared::{Header, NpyError, Schema};
use rustpython_parser::Parse;
use rustpython_parser::ast::{Constant, Expr};

const MAGIC: &[u8] = b"\x93NUMPY";
const DTYPES: [&str; 10] = ["|b1", "|i1", "|u1", "<i2", ">u4", "<i8", ">f2", "<f16", "<c8", ">c32"];
const SHAPE_TOKENS: [&str; 12] = ["(", ")", ",", " ", "0", "1", "23", "-", "L", "_", "\n", "#"];

fn frame(version: u8, text: &[u8]) -> Vec<u8> {
    let length = (text.len() as u32).to_le_bytes();
    [MAGIC, &[version, 0], &length[..if version == 1 { 2 } else { 4 }], text].concat()
}

/// The `descr`, `fortran_order` and `shape` that `ast.literal_eval` finds.
fn as_python(text: &[u8]) -> Option<(String, bool, Vec<u64>)> {
    let literal = |expr: &Expr| Some(expr.as_constant_expr()?.value.clone());
    let dict = Expr::parse(str::from_utf8(text).ok()?.trim_start_matches(' '), "").ok()?.dict_expr()?;
    let entry = |name: &str| {
        let named = |key: &Option<Expr>| key.as_ref().and_then(literal) == Some(Constant::Str(name.into()));
        dict.values.get(dict.keys.iter().position(named).filter(|_| dict.keys.len() == 3)?)
    };
    let axes = entry("shape")?.as_tuple_expr()?.elts.iter().map(|axis| literal(axis)?.int()?.try_into().ok());
    Some((literal(entry("descr")?)?.str()?, literal(entry("fortran_order")?)?.bool()?, axes.collect::<Option<_>>()?))
}

/// The size of a body, if a 32-bit numpy can make the array.
fn body_bytes(descr: &str, shape: &[u64]) -> Option<u64> {
    let item: u64 = descr[2..].parse().unwrap();
    let extent = shape.iter().fold(item, |bytes, &axis| bytes.saturating_mul(axis.max(1)));
    (extent < 1 << 31 && shape.len() <= 64).then_some(if shape.contains(&0) { 0 } else { extent })
}

/// Decodes the start of a file that is as long as its header asks.
fn decode(start: &[u8]) -> Result<Header, NpyError> {
    let mut length = start.len() as u64;
    let mut header = within(64 << 10, || Header::decode(start, length));
    if let Err(NpyError::Length { found, needed }) = header {
        length = length - found + needed;
        header = Ok(Header::decode(start, length).expect("it has the length that was asked for"));
    }
    let header = header?;

    let text = &start[if start[6] == 1 { 10 } else { 12 }..header.offset];
    assert_eq!(frame(start[6], text), start[..header.offset]);
    let Schema { dtype, shape, fortran_order, .. } = header.schema.clone();
    let descr = dtype.to_string();
    assert!("biufc".contains(&descr[1..2]));
    assert_eq!(body_bytes(&descr, &shape), Some(length - header.offset as u64));
    assert_eq!(as_python(text), Some((descr, fortran_order, shape)));
    assert!(Header::decode(start, length + 1).is_err() && Header::decode(start, length - 1).is_err());
    assert!(Header::decode(&start[..header.offset - 1], length).is_err());
    Ok(header)
}

fuzz_target!(|input: &[u8]| {
    let version = input.len() as u8 % 3 + 1;
    _ = decode(input);
    _ = decode(&frame(version, input));

    let shape: String =
        input.iter().take(6).map(|&byte| SHAPE_TOKENS[usize::from(byte) % SHAPE_TOKENS.len()]).collect();
    _ = decode(&frame(version, format!("{{'descr':'<i2','fortran_order':True,'shape':({shape})}}\n").as_bytes()));

    let [dtype, order, axes @ ..] = input else { return };
    let (descr, fortran_order) = (DTYPES[usize::from(*dtype) % DTYPES.len()], order % 2 == 1);
    let shape: Vec<_> = axes.iter().take(70).map(|&axis| u64::from(axis & 3) << (axis >> 2)).collect();
    let tuple: String = shape.iter().map(|axis| format!("{axis}, ")).collect();
    let flag = if fortran_order { "True" } else { "False" };
    let text = format!("{{'descr': '{descr}', 'fortran_order': {flag}, 'shape': ({tuple}), }}  \n");
    let expected = body_bytes(descr, &shape).map(|_| Schema::new(descr.parse().unwrap(), shape, fortran_order));
    assert_eq!(decode(&frame(version, text.as_bytes())).map(|header| header.schema), expected.ok_or(NpyError::Shape));
});
