//! Values survive the wire and JSON, equal values have equal bytes, and JSON is read as `serde_json` reads it.
//! One input is taken as an encoding, as JSON, and as the recipe for a value.

#![no_main]

use arbitrary::{Result, Unstructured};
use libfuzzer_sys::fuzz_target;
use pysolate_abi::{BigInt, MAX_DEPTH, Value, WireError};
use pysolate_fuzz::cost::within;

const MAX_BITS: u64 = 15_000;

fn value(recipe: &mut Unstructured<'_>, levels: usize) -> Result<Value> {
    Ok(match recipe.int_in_range(0..=if levels == 0 { 7 } else { 10 })? {
        0 => Value::None,
        1 => Value::Bool(recipe.arbitrary()?),
        2 => Value::Int(recipe.arbitrary()?),
        3 => BigInt::from_signed_bytes_le(recipe.arbitrary()?).into(),
        4 => ((BigInt::from(recipe.arbitrary::<i8>()?) << recipe.int_in_range(0..=MAX_BITS)?) - 1_u8).into(),
        5 => Value::Float(recipe.arbitrary()?),
        6 => Value::Str(recipe.arbitrary()?),
        7 => Value::Bytes(recipe.arbitrary()?),
        8 => Value::List((0..recipe.int_in_range(0..=4)?).map(|_| value(recipe, levels - 1)).collect::<Result<_>>()?),
        9 => {
            let entries = (0..recipe.int_in_range(0..=4)?).map(|_| Ok((value(recipe, 0)?, value(recipe, levels - 1)?)));
            Value::Dict(entries.collect::<Result<_>>()?)
        }
        _ => {
            let wrappers = recipe.int_in_range(1..=levels)?;
            (0..wrappers).fold(value(recipe, levels - wrappers)?, |inner, _| Value::List(vec![inner]))
        }
    })
}

/// Whether the value, at this depth, is within the documented limits.
fn fits(value: &Value, depth: usize) -> bool {
    match value {
        Value::BigInt(number) => number.bits() <= MAX_BITS,
        Value::List(items) => depth < MAX_DEPTH && items.iter().all(|item| fits(item, depth + 1)),
        Value::Dict(entries) => depth < MAX_DEPTH && entries.iter().all(|(k, v)| fits(k, 0) && fits(v, depth + 1)),
        _ => true,
    }
}

/// Equality by which a NaN equals itself, and `0.0` differs from `-0.0`.
fn same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Float(left), Value::Float(right)) => left.to_bits() == right.to_bits(),
        (Value::List(left), Value::List(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(left, right)| same(left, right))
        }
        (Value::Dict(left), Value::Dict(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(l, r)| same(&l.0, &r.0) && same(&l.1, &r.1))
        }
        _ => left == right,
    }
}

fn round_trip(value: &Value, cut: usize) {
    let encoded = value.encode();
    assert_eq!(encoded.is_ok(), fits(value, 0), "{encoded:?}");
    let Ok(encoded) = encoded else { return };
    let decoded = Value::decode(&encoded).unwrap();
    assert!(same(&decoded, value), "{value:?} came back as {decoded:?}");
    assert_eq!(decoded.encode().as_ref(), Ok(&encoded));
    assert_eq!(Value::decode(&encoded[..cut % encoded.len()]), Err(WireError::Malformed));

    serde_json::to_string(value).expect("a report can show any value");
    // Keys become strings, so it is the text that must come back. Python reads no longer integer than this.
    if let Some(json) = value.to_json().ok().filter(|json| json.len() <= 4300) {
        assert_eq!(Value::from_json(json.as_bytes()).unwrap().to_json(), Ok(json));
    }
}

fn agrees(ours: &Value, theirs: &serde_json::Value) -> bool {
    use serde_json::Value as Json;
    match (ours, theirs) {
        (Value::None, Json::Null) => true,
        (Value::Bool(ours), Json::Bool(theirs)) => ours == theirs,
        (Value::Str(ours), Json::String(theirs)) => ours == theirs,
        (Value::Int(ours), Json::Number(theirs)) if theirs.is_i64() => theirs.as_i64() == Some(*ours),
        (Value::Int(_) | Value::BigInt(_) | Value::Float(_), Json::Number(theirs)) => {
            ours.to_string().parse().ok() == theirs.as_f64()
        }
        (Value::List(ours), Json::Array(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(ours, theirs)| agrees(ours, theirs))
        }
        (Value::Dict(entries), Json::Object(theirs)) => {
            entries.iter().all(|(key, _)| theirs.contains_key(key.as_str().unwrap()))
                && theirs.iter().all(|(key, theirs)| ours.get(key).is_some_and(|ours| agrees(ours, theirs)))
        }
        _ => false,
    }
}

fuzz_target!(|input: &[u8]| {
    let allowance = (64 << 10) + input.len() * 512;
    if let Ok(decoded) = within(allowance, || Value::decode(input)) {
        assert!(decoded.encode().expect("what was decoded can be encoded").len() <= input.len());
        round_trip(&decoded, input.len() / 2);
    }

    let ours = within(allowance, || Value::from_json(input));
    if let Ok(theirs) = serde_json::from_slice(input) {
        assert!(ours.as_ref().is_ok_and(|ours| agrees(ours, &theirs)), "{ours:?} is not {theirs}");
    }
    if let Ok(parsed) = ours {
        round_trip(&parsed, input.len());
    }

    if let Ok(built) = value(&mut Unstructured::new(input), MAX_DEPTH + 2) {
        round_trip(&built, input.len());
    }
});
