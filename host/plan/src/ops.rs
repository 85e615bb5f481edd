//! Python's operators on exact builtin data: all that the Host ever evaluates.
//!
//! Invariant: an answer is what CPython gives for the same plain values, unless CPython raises. Wherever that takes
//! thought there is no answer, and the interpreter decides. Tuples are lists here, so containers are never compared.

use std::cmp::Ordering;
use std::sync::Arc;

use pysolate_abi::{MAX_DEPTH, Value};

/// The most that one operation may build, in bytes of memory.
const MAX_BUILT: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    List,
    /// Keys and values alternate.
    Dict,
    Index,
    /// The item that unpacking puts at a position.
    Unpack,
    /// `dict.get`, with or without a default.
    Get,
    Add,
    Subtract,
    Multiply,
    FloorDivide,
    Modulo,
    Power,
    Negate,
    Not,
    Equal,
    Is,
    In,
    Less,
    Greater,
    /// Joins the `str` of each operand.
    Format,
    Length,
    Lower,
    Upper,
    /// Some other operation, whose result shares nothing with its operands.
    Fresh,
    /// Some other operation that changes no operand.
    Other,
}

impl Op {
    /// Whether the result can be, or hold, part of an operand.
    pub fn may_alias(self) -> bool {
        use Op::*;
        matches!(self, List | Dict | Index | Unpack | Get | Add | Subtract | Multiply | Other)
    }
}

/// A value, or a part of one that is not copied out.
#[derive(Clone, Debug)]
pub(crate) struct Held {
    root: Arc<Value>,
    path: Vec<usize>,
}

impl Held {
    pub fn value(&self) -> &Value {
        self.path.iter().fold(&*self.root, |value, &at| match value {
            Value::List(items) => &items[at],
            Value::Dict(entries) => &entries[at].1,
            scalar => scalar,
        })
    }

    /// A copy if it is small enough to be part of a footprint's name, and else `None`.
    pub fn as_name(&self) -> Value {
        self.copy(&mut 512).unwrap_or_default()
    }

    /// Whether both are the very same value.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.root, &other.root) && self.path == other.path
    }

    fn child(&self, at: usize) -> Self {
        Self { root: self.root.clone(), path: [&self.path[..], &[at]].concat() }
    }

    /// A copy, if `fuel` can pay for it.
    pub fn copy(&self, fuel: &mut usize) -> Option<Value> {
        weigh(self.value(), fuel, 0).map(|()| self.value().clone())
    }
}

impl From<Arc<Value>> for Held {
    fn from(root: Arc<Value>) -> Self {
        Self { root, path: Vec::new() }
    }
}

impl From<Value> for Held {
    fn from(value: Value) -> Self {
        Arc::new(value).into()
    }
}

fn spend(fuel: &mut usize, amount: usize) -> Option<()> {
    let left = fuel.checked_sub(amount);
    *fuel = left.unwrap_or(*fuel);
    left.map(drop)
}

/// Pays for the memory that a value takes.
fn weigh(value: &Value, fuel: &mut usize, depth: usize) -> Option<()> {
    spend(fuel, size_of::<Value>()).filter(|()| depth <= MAX_DEPTH)?;
    match value {
        Value::Str(text) => spend(fuel, text.len()),
        Value::Bytes(bytes) => spend(fuel, bytes.len()),
        Value::BigInt(number) => spend(fuel, number.bits() as usize / 8),
        Value::List(items) => items.iter().try_for_each(|item| weigh(item, fuel, depth + 1)),
        Value::Dict(entries) => {
            entries.iter().flat_map(|(key, item)| [key, item]).try_for_each(|part| weigh(part, fuel, depth + 1))
        }
        _ => Some(()),
    }
}

pub(crate) fn truth(value: &Value) -> bool {
    match value {
        Value::None => false,
        Value::Bool(flag) => *flag,
        Value::Int(number) => *number != 0,
        Value::Float(number) => *number != 0.0,
        Value::Str(text) => !text.is_empty(),
        Value::Bytes(bytes) => !bytes.is_empty(),
        Value::List(items) => !items.is_empty(),
        Value::Dict(entries) => !entries.is_empty(),
        _ => true,
    }
}

/// Applies an operator. Its time and memory are paid from `fuel`.
pub(crate) fn apply(op: Op, operands: &[Held], fuel: &mut usize) -> Option<Held> {
    let values: Vec<_> = operands.iter().map(Held::value).collect();
    match (op, &values[..]) {
        (Op::Index | Op::Unpack, [Value::List(items), Value::Int(at)]) => {
            let at = usize::try_from(if *at < 0 { at + items.len() as i64 } else { *at }).ok()?;
            (at < items.len()).then(|| operands[0].child(at))
        }
        (Op::Index, [Value::Dict(entries), key]) => Some(operands[0].child(find(entries, key, fuel)??)),
        (Op::Get, [Value::Dict(entries), key, default @ ..]) if default.len() < 2 => match find(entries, key, fuel)? {
            Some(at) => Some(operands[0].child(at)),
            None => Some(operands.get(2).cloned().unwrap_or_else(|| Value::None.into())),
        },
        (Op::Not, [value]) => Some(Value::Bool(!truth(value)).into()),
        (Op::Length, [Value::List(items)]) => Some(Value::Int(items.len() as i64).into()),
        (Op::Is, [value, Value::None]) => Some(Value::Bool(**value == Value::None).into()),
        (Op::Is, [value, Value::Bool(flag)]) => Some(Value::Bool(**value == Value::Bool(*flag)).into()),
        (Op::In, [key, Value::Dict(entries)]) => Some(Value::Bool(find(entries, key, fuel)?.is_some()).into()),
        _ => {
            let allowance = MAX_BUILT.min(*fuel);
            let mut left = allowance;
            let built = values.iter().try_for_each(|value| weigh(value, &mut left, 1));
            let built = built.and_then(|()| compute(op, &values, &mut left));
            *fuel -= allowance - left;
            built.map(Held::from)
        }
    }
}

/// Where a key is, or that it is absent. There is no answer where Python's `1 == 1.0 == True` could matter.
fn find(entries: &[(Value, Value)], key: &Value, fuel: &mut usize) -> Option<Option<usize>> {
    spend(fuel, entries.len().saturating_mul(1 + key.as_str().map_or(0, str::len) / 64))?;
    let exact = match key {
        Value::Str(_) => true,
        Value::Int(_) => entries.iter().all(|(other, _)| matches!(other, Value::Str(_) | Value::Int(_))),
        _ => false,
    };
    exact.then(|| entries.iter().rposition(|(other, _)| other == key))
}

fn compute(op: Op, values: &[&Value], fuel: &mut usize) -> Option<Value> {
    use Value::{Int, List, Str};
    Some(match (op, values) {
        (Op::List, _) => values.iter().copied().cloned().collect(),
        (Op::Dict, _) => {
            let entries: Vec<_> = values.chunks_exact(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect();
            let keys = entries.iter().map(|(key, _)| key.as_str()).collect::<Option<std::collections::HashSet<_>>>()?;
            (keys.len() == entries.len()).then_some(())?;
            Value::Dict(entries)
        }
        (Op::Add, [Str(left), Str(right)]) => Str([left.as_str(), right].concat()),
        (Op::Add, [List(left), List(right)]) => List([&left[..], right].concat()),
        (Op::Add, [Int(left), Int(right)]) => Int(left.checked_add(*right)?),
        (Op::Subtract, [Int(left), Int(right)]) => Int(left.checked_sub(*right)?),
        (Op::Multiply, [Int(left), Int(right)]) => Int(left.checked_mul(*right)?),
        (Op::Multiply, [Str(text), Int(times)] | [Int(times), Str(text)]) => {
            let times = usize::try_from(*times).unwrap_or(0);
            spend(fuel, text.len().max(1).checked_mul(times)?)?;
            Str(text.repeat(times))
        }
        (Op::FloorDivide, [Int(left), Int(right @ 1..)]) => Int(left.div_euclid(*right)),
        (Op::Modulo, [Int(left), Int(right @ 1..)]) => Int(left.rem_euclid(*right)),
        (Op::Power, [Int(left), Int(right)]) => Int(left.checked_pow(u32::try_from(*right).ok()?)?),
        (Op::Negate, [Int(number)]) => Int(number.checked_neg()?),
        (Op::Negate, [Value::Float(number)]) => Value::Float(-number),
        (Op::Equal, [left, right]) => equal(left, right)?.into(),
        (Op::Less, [left, right]) => order(left, right)?.is_lt().into(),
        (Op::Greater, [left, right]) => order(left, right)?.is_gt().into(),
        (Op::In, [Str(part), Str(text)]) => text.contains(part.as_str()).into(),
        (Op::In, [item, List(items)]) => {
            items.iter().try_fold(false, |found, other| Some(found | equal(item, other)?))?.into()
        }
        (Op::Format, _) => Str(values.iter().map(|value| text(value)).collect::<Option<String>>()?),
        (Op::Length, [Str(text)]) => Int(text.chars().count() as i64),
        (Op::Lower, [Str(text)]) if text.is_ascii() => Str(text.to_ascii_lowercase()),
        (Op::Upper, [Str(text)]) if text.is_ascii() => Str(text.to_ascii_uppercase()),
        _ => return None,
    })
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::Str(text) => Some(text.clone()),
        Value::None | Value::Bool(_) | Value::Int(_) | Value::Float(_) => Some(value.to_string()),
        _ => None,
    }
}

fn order(left: &Value, right: &Value) -> Option<Ordering> {
    let number = |value: &Value| match *value {
        Value::Int(number) if number.unsigned_abs() <= 1 << 53 => Some(number as f64),
        Value::Float(number) => Some(number),
        Value::Bool(flag) => Some(f64::from(u8::from(flag))),
        _ => None,
    };
    match (left, right) {
        (Value::Str(left), Value::Str(right)) => Some(left.cmp(right)),
        (Value::Int(left), Value::Int(right)) => Some(left.cmp(right)),
        _ => number(left)?.partial_cmp(&number(right)?),
    }
}

fn equal(left: &Value, right: &Value) -> Option<bool> {
    match (left, right) {
        (Value::None | Value::Str(_), _) | (_, Value::None | Value::Str(_)) => Some(left == right),
        _ => order(left, right).map(Ordering::is_eq),
    }
}
