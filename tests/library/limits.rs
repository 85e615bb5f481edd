use pysolate::Limits;

use super::{message, runtime};

#[tokio::test]
async fn a_limits_message_names_the_field_or_whatever_the_embedder_calls_it() {
    let run = || {
        let mut limits = Limits::default();
        limits.output = 4;
        runtime([]).run("print('too long')").limits(limits)
    };
    let named = run().limit_names(|key| format!("SANDBOX_{}", key.to_uppercase()));
    for (run, name) in [(run(), "`Limits::output`"), (named, "SANDBOX_OUTPUT")] {
        let result = run.await.unwrap();
        let expected = format!("what the program printed passed the output limit of 4 bytes; raise it with {name}");
        assert_eq!((message(&result), &result.limit.as_ref().unwrap().message), (&*expected, &expected));
    }
}
