use pysolate_abi::Value;

use crate::definition::tests::Plain;
use crate::{ToolDef, Toolset};

const ORDER: &str = r##"{
  "type": "object",
  "properties": {
    "limit": {"type": "integer", "minimum": 1, "maximum": 50, "default": 10, "description": "How\nmany."},
    "from": {"type": "string", "pattern": "^[A-Z]{3}$"},
    "sort": {"anyOf": [{"enum": ["asc", "desc"]}, {"type": "null"}]},
    "items": {"type": "array", "maxItems": 2, "items": {"$ref": "#/$defs/Item"}},
    "blob": {"type": ["string", "bytes"], "maxLength": 3},
    "filter": {"$ref": "#/$defs/Filter"}
  },
  "required": ["from"],
  "$defs": {
    "Item": {
      "type": "object", "required": ["sku"], "additionalProperties": false,
      "properties": {"sku": {"type": "string"}, "unit-price": {"type": "number", "exclusiveMinimum": 0}}
    },
    "Filter": {"oneOf": [
      {"properties": {"of": {"$ref": "#/$defs/Filter"}, "op": {"const": "not"}}, "type": "object"},
      {"properties": {"of": {"$ref": "#/$defs/Filter"}, "op": {"const": "all"}}, "type": "object"},
      {"type": "string"}
    ]}
  }
}"##;

fn json(text: &str) -> Value {
    Value::from_json(text.as_bytes()).unwrap()
}

fn order() -> ToolDef {
    ToolDef::from_schema("shop.order", json(ORDER), Plain)
}

/// The arguments that the tool would receive, or else the message.
fn bind(name: &str, value: Value) -> String {
    let first = if name.starts_with("from") { vec![] } else { vec!["EUR".into()] };
    match order().bind(first, vec![(name.into(), value)]) {
        Ok(arguments) => arguments.iter().map(|(key, _)| key).collect::<Vec<_>>().join(" "),
        Err(error) => error.to_string().replace("shop.order() argument ", ""),
    }
}

#[test]
fn a_message_names_the_place_and_what_would_fit() {
    for (name, value, expected) in [
        ("from_", r#""USD""#, "from"),
        ("from", r#""usd""#, r#"'from_' must match the pattern ^[A-Z]{3}$, which "usd" does not"#),
        ("from_", "null", "'from_' must be str, not None"),
        ("limit", "null", "from"),
        ("limit", "5.0", "from limit"),
        ("limit", r#""5""#, "'limit' must be int, not str"),
        ("limit", "true", "'limit' must be int, not bool"),
        ("limit", "0", "'limit' must be at least 1, not 0"),
        ("limit", "100000000000000000000", "'limit' must be at most 50, not 100000000000000000000"),
        ("sort", "null", "from sort"),
        ("sort", r#""up""#, r#"'sort' must be "asc", "desc" or None, not "up""#),
        ("items", r#"[{"sku": "a", "unit-price": 2}]"#, "from items"),
        ("items", "[1, 2, 3]", "'items' must have at most 2 items, not 3"),
        ("items", r#"[{"sku": "a"}, {}]"#, r#"items[1] needs the key "sku""#),
        ("items", r#"[{"sku": 7}]"#, r#"items[0]["sku"] must be str, not int"#),
        ("items", r#"[{"id": 7}]"#, r#"items[0] has the unknown key "id"; use "sku" or "unit-price""#),
        ("blob", r#""éééé""#, "'blob' must have at most 3 characters, not 4"),
        ("filter", r#"{"op": "all", "of": 3}"#, r#"filter["of"] must be dict or str, not int"#),
        ("filter", r#"{"op": "any"}"#, r#"filter["op"] must be "not" or "all", not "any""#),
    ] {
        assert_eq!(bind(name, json(value)), expected, "{name}={value}");
    }
    assert_eq!(bind("blob", Value::Bytes(vec![0])), "from blob");
    assert_eq!(bind("from", Value::Bytes(vec![0])), "'from_' must be str, not bytes");
}

#[test]
fn a_check_that_would_take_for_ever_leaves_it_to_the_tool() {
    let untagged = (0..40).fold(Value::Int(1), |inner, _| Value::dict([("of", inner)]));
    assert_eq!(bind("filter", untagged), "from filter");
    let endless = json(r##"{"properties": {"x": {"$ref": "#/properties/x"}, "y": {"pattern": "(?<!a)"}}}"##);
    let tool = ToolDef::from_schema("f", endless, Plain);
    assert!(tool.bind(vec![1.into(), "a".into()], vec![]).is_ok());
    assert!(Toolset::new(vec![tool]).unwrap().stubs().starts_with("def f(x: Any = ..., y: Any = ...) -> Any:\n"));
}

#[test]
fn a_schema_pays_for_its_width_each_time_that_it_is_read() {
    let tool = |remarks: usize, choices: usize| {
        let remarks: String = (0..remarks).map(|at| format!(r#""x-{at}": 0, "#)).collect();
        let choices: String = (0..choices).map(|at| format!("{at}, ")).collect();
        let schema = format!(
            r##"{{"properties": {{"x": {{"type": "array", "items": {{"$ref": "#/$defs/Item"}}}}}},
                 "$defs": {{{remarks} "Item": {{"enum": [{choices} -1]}}}}}}"##
        );
        ToolDef::from_schema("f", json(&schema), Plain)
    };
    let is_caught = |tool: ToolDef| tool.bind(vec![(0..100_i64).map(|at| at / 99 - 1).collect()], vec![]).is_err();
    assert!(is_caught(tool(1000, 0)) && !is_caught(tool(50_000, 0)));

    let stub = |tool| Toolset::new(vec![tool]).unwrap().stubs();
    assert!(stub(tool(0, 1000)).starts_with("def f(x: list[Literal[0, 1, "));
    assert_eq!(stub(tool(0, 50_000)), "def f(x: list[Any] = ...) -> Any: ...\n");
}

/// Which of the patterns refuse `text`, each as one parameter of the same tool.
fn refusals(patterns: &[String], text: &str) -> Vec<bool> {
    let name = |at| format!("p{at}");
    let properties =
        (0..).zip(patterns).map(|(at, text)| (name(at).into(), Value::dict([("pattern", (&**text).into())])));
    let tool = ToolDef::from_schema("f", Value::dict([("properties", Value::Dict(properties.collect()))]), Plain);
    let refuses = |at| tool.bind(vec![], vec![(name(at), text.into())]).is_err();
    // Last first, since the order of calls must not matter.
    let mut refusals: Vec<_> = (0..patterns.len()).rev().map(refuses).collect();
    refusals.reverse();
    refusals
}

#[test]
fn usual_patterns_are_checked() {
    let cases = [
        (r"^\p{L}{1,40}$", "é".repeat(40), "a".repeat(41)),
        (r"^[\w.+-]+@[\w-]+(\.[\w-]+)+$", "ada@example.com".into(), "ada@example".into()),
        (r"\bcat\b", "a cat sat".into(), "concatenate".into()),
        (r"^(\p{Lu})?$", String::new(), "a".into()),
        (r"^[A-Za-z0-9+/]*={0,2}$", "A".repeat(100_000), "A".repeat(100_000) + "!"),
    ];
    for (pattern, good, bad) in cases {
        let refuses = |text| refusals(&[pattern.into()], text)[0];
        assert_eq!((refuses(&good), refuses(&bad)), (false, true), "{pattern}");
    }
}

#[test]
fn a_schemas_patterns_share_one_budget() {
    let numbered = |pattern: &str, count| (0..count).map(|at| format!("{pattern}{at}")).collect::<Vec<_>>();
    assert!(refusals(&numbered("^[a-z]{3}-", 1000), "!").iter().all(|&refused| refused));

    // These would take hundreds of MiB in all.
    let large = refusals(&numbered(r"\p{L}{40}", 1000), "!");
    let compiled = large.iter().take_while(|&&refused| refused).count();
    assert!((16..40).contains(&compiled) && !large[compiled..].contains(&true), "{compiled}");

    // Failing to compile costs time too.
    let failures = [numbered(r"\p{L}{1000}", 16), vec!["a".into()]].concat();
    assert!(!refusals(&failures, "!").contains(&true));

    // Parsing the first would take gigabytes.
    assert_eq!(refusals(&[r"\p{L}".repeat(1 << 19), "a".into()], "!"), [false, true]);
}

#[test]
fn a_match_that_could_take_long_is_left_to_the_tool() {
    let refuses = |length| refusals(&["[ab]*a[ab]{10000}c".into()], &"a".repeat(length))[0];
    // The second would take minutes.
    assert!(refuses(100) && !refuses(4 << 20));
}

#[test]
fn stubs_are_typed_and_keep_foreign_text_in_its_place() {
    let mut tool = order();
    tool.description = "Order \"\"\"things\"\"\".\n\n        C:\\new\n    ".into();
    tool.returns = Some(json(r#"{"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}"#));
    let stubs = Toolset::new(vec![tool, ToolDef::new("ping", &["host"], Plain)]).unwrap().stubs();
    assert_eq!(stubs, include_str!("stubs.txt"), "\n{stubs}");
}

fn composed(schema: &str) -> ToolDef {
    ToolDef::from_schema("f", Value::from_json(schema.as_bytes()).unwrap(), Plain)
}

fn bound(tool: &ToolDef, keywords: &str) -> Result<String, String> {
    let Ok(Value::Dict(keywords)) = Value::from_json(keywords.as_bytes()) else { panic!("{keywords}") };
    let keywords = keywords.into_iter().map(|(key, value)| (key.as_str().unwrap().to_owned(), value)).collect();
    tool.bind(Vec::new(), keywords).map(|args| args.to_dict().to_json().unwrap()).map_err(|error| error.to_string())
}

#[test]
fn a_root_of_several_schemas_has_all_their_parameters() {
    let tool = composed(
        r##"{"allOf": [{"$ref": "#/$defs/base"}], "$defs": {"base": {"properties": {"shop": {"type": "string"}}, "required": ["shop"]}},
            "oneOf": [{"properties": {"by": {"const": "id"}, "id": {"type": "integer"}}, "required": ["by", "id"]},
                      {"properties": {"by": {"const": "mail"}, "mail": {"type": "string"}}, "required": ["by", "mail"]}]}"##,
    );
    let params: Vec<_> = tool.params.iter().map(|param| (&*param.name, param.required)).collect();
    assert_eq!(params, [("shop", true), ("by", true), ("id", false), ("mail", false)]);
    for good in [r#"{"shop":"a","by":"id","id":1}"#, r#"{"shop":"a","by":"mail","mail":"m"}"#] {
        assert_eq!(bound(&tool, good).as_deref(), Ok(good));
    }
    assert!(bound(&tool, r#"{"shop":"a","by":"mail","id":1}"#).unwrap_err().contains(r#"needs the key "mail""#));
    assert!(bound(&tool, r#"{"shop":"a","by":"id","id":"1"}"#).unwrap_err().contains("must be int"));
}

#[test]
fn a_schema_that_asks_for_other_keys_takes_them_as_keywords() {
    let tool = composed(r#"{"properties": {"a": {"default": 5}}, "additionalProperties": {"type": "integer"}}"#);
    assert_eq!(bound(&tool, r#"{"x-y":1,"a":2}"#).as_deref(), Ok(r#"{"a":2,"x-y":1}"#));
    assert!(bound(&tool, r#"{"x":"1"}"#).unwrap_err().contains("must be int"));
    let [x, y] = ["x", "y"].map(|key| tool.bind(Vec::new(), vec![(key.into(), 1.into())]).unwrap());
    assert_ne!(x.digest(), y.digest());
    assert_eq!(tool.with_defaults(&x).to_json().unwrap(), r#"{"a":5,"x":1}"#);
    assert!(Toolset::new(vec![tool]).unwrap().stubs().contains("def f(a: Any = 5, **kwargs: int)"));

    for (schema, is_open) in [
        (r#"{"type": "object"}"#, true),
        (r#"{"patternProperties": {"^x": {}}, "additionalProperties": false}"#, true),
        (r#"{"type": "object", "properties": {}}"#, false),
        (r#"{"type": "object", "additionalProperties": false}"#, false),
    ] {
        assert_eq!(bound(&composed(schema), r#"{"x":1}"#).is_ok(), is_open, "{schema}");
    }
}
