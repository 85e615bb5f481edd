//! Declarations and answers as input.

use pysolate::{Answer, Error, State, Status, Value};

use super::{FREE, answer, asked, move_away, open_with, session};

fn read(json: &str) -> Result<Vec<(String, Answer)>, Error> {
    Answer::read_all(Value::from_json(json.as_bytes()).unwrap())
}

#[tokio::test(start_paused = true)]
async fn a_bad_answer_is_named_and_the_cell_stays_suspended() {
    let (_, session) = session(FREE);
    let first = session.run("price('a') + price('bb')").await.unwrap();
    let [a, b] = [0, 1].map(|at| &first.pending[at].id);
    let huge = format!(r#"{{"value": "{}"}}"#, ".".repeat(17 << 20));
    for (bad, cause) in [
        ("3", "no object"),
        ("{}", "exactly one"),
        (r#"{"value": 1, "error": "no"}"#, "exactly one"),
        (r#"{"value": 1, "vale": 1}"#, "unknown key"),
        (r#"{"error": 5}"#, "no string"),
        (r#"{"error": "no", "kind": "final"}"#, "its kind"),
        (r#"{"approved": "yes"}"#, "neither true nor false"),
        (r#"{"approved": true}"#, "a call is pending"),
        (&huge, "result limit"),
    ] {
        let error = match read(&format!(r#"{{"{a}": {{"value": 1}}, "{b}": {bad}}}"#)) {
            Ok(answers) => session.resume(answers).await.unwrap_err(),
            Err(error) => error,
        };
        assert!(matches!(&error, Error::Answer(it) if it.cause.contains(b) && it.cause.contains(cause)), "{error}");
    }
    for answers in [vec![], vec![("nope".into(), Answer::Approved)], vec![answer(&first.pending[0]); 2]] {
        assert!(matches!(session.resume(answers).await, Err(Error::Answer(_))));
    }
    assert!(matches!(session.run("1").await, Err(Error::Suspended)));
    assert_eq!(session.state().pending().unwrap(), first.pending);
    assert_eq!(session.resume(first.pending.iter().map(answer)).await.unwrap().value, 3.into());
    assert!(matches!(session.resume(first.pending.iter().map(answer)).await, Err(Error::NotPending(_))));
}

#[tokio::test(start_paused = true)]
async fn some_may_be_answered_first_and_the_rest_keep_their_ids() {
    for moves in [false, true] {
        let (_, session) = session(FREE);
        let first = session.run("price('a') + price('bb')").await.unwrap();
        moves.then(|| move_away(&session));
        let second = session.resume([answer(&first.pending[1])]).await.unwrap();
        assert_eq!(second.pending, first.pending[..1]);
        moves.then(|| move_away(&session));
        assert!(matches!(session.resume([answer(&first.pending[1])]).await, Err(Error::NotPending(_))));
        assert_eq!(session.resume([answer(&first.pending[0])]).await.unwrap().value, 3.into());
    }
}

#[tokio::test(start_paused = true)]
async fn an_error_raises_at_the_call_that_waited_for_it() {
    let (_, session) = session(FREE);
    let first =
        session.run("try: price('a')\nexcept ToolError as e: seen = [str(e), e.kind, e.detail]\nseen").await.unwrap();
    let json = format!(r#"{{"{}": {{"error": "sold out", "kind": "transient", "detail": [1]}}}}"#, first.pending[0].id);
    let value = session.resume(read(&json).unwrap()).await.unwrap().value;
    assert_eq!(value.to_string(), r#"["price: sold out", "transient", [1]]"#);
}

#[tokio::test(start_paused = true)]
async fn an_abandoned_cell_is_undone_and_its_answer_fits_no_other() {
    let (_, session) = session("");
    session.run("n = 1").await.unwrap();
    let first = session.run("n = 2\nopen('f', 'w').close()\nprice('a')").await.unwrap();
    assert_eq!(session.state().files().len(), 1);
    session.abandon().unwrap();
    assert!(session.state().files().is_empty());
    let second = session.run("n + price('a')").await.unwrap();
    assert_eq!((asked(&second), second.status), ("a".into(), Status::Suspended));
    assert!(matches!(session.resume(first.pending.iter().map(answer)).await, Err(Error::NotPending(_))));
    assert_eq!(session.resume(second.pending.iter().map(answer)).await.unwrap().value, 2.into());
}

#[test]
fn a_bad_declaration_is_named() {
    let session = open_with(|_| ()).1.session();
    for (json, cause) in [
        (r#"{"name": "f"}"#, "no list"),
        (r#"[{"description": "f"}]"#, "tool 1 is no object with a name"),
        (r#"[{"name": "get-price"}]"#, "cannot call this name"),
        (r#"[{"name": "f"}, {"name": "f"}]"#, "two tools"),
        (r#"[{"name": "work"}]"#, "has work already"),
        (r#"[{"name": "shop.other"}]"#, "has shop already"),
        (r#"[{"name": "f", "input_schema": []}]"#, "no JSON Schema"),
        (r#"[{"name": "f", "input_schema": {"type": "string"}}]"#, "an object with properties"),
        (r#"[{"name": "f", "efect": "silent-read"}]"#, "\"effect\""),
        (r#"[{"name": "f", "temporal": "versioned"}]"#, "cannot check a version"),
        (r#"[{"name": "f", "timeout": 5}]"#, "no time limit runs"),
    ] {
        let tools =
            pysolate_config::client_tools(&Value::from_json(json.as_bytes()).unwrap()).map_err(|it| it.to_string());
        let error = tools.and_then(|tools| session.declare(tools).map_err(|it| it.to_string())).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    assert!(State::from_bytes(session.save()).unwrap().client_tools().unwrap().is_empty());
}
