//! A guest is told only of the tools that its source spells, if there are many. The program cannot tell.

use pysolate::tool::{Call, Contract, Failure, Reply, Temporal, Tool, ToolDef, async_trait};
use pysolate::{Config, Runtime, Session};

use super::{ENGINE, observed};

struct Named(String);

#[async_trait]
impl Tool for Named {
    async fn call(&self, _: &Call) -> Result<Reply, Failure> {
        tokio::time::sleep(super::shop::ms(200)).await;
        Ok(Reply::new(&*self.0))
    }
}

fn runtime(fillers: usize) -> Runtime {
    let names = ["get_user", "apis.music.play", "apis.music.stop", "apis.mail.send"].map(String::from);
    let mut config = Config::default();
    let tool = |name: String| ToolDef::new(&name, &[], Named(name.clone())).optional("key");
    let names = (0..fillers).map(|n| format!("filler{n}")).chain(names);
    config.tools.extend(names.map(|name| tool(name).contract(Contract::read(Temporal::Immutable))));
    Runtime::new(&ENGINE, config).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_large_catalogue_behaves_as_a_small_one() {
    let (small, large) = (runtime(0), runtime(200));
    for source in [
        "get_user(), apis.music.stop(), f'{apis.mail.send()}'",
        "ｇｅｔ_ｕｓｅｒ()",
        "play = apis.music.play\ngetattr(apis.music, 'st' + 'op')(), play is apis.music.play",
        "getattr(apis, 'ma' 'il').send()",
        "apis.music.stop\nrepr(apis), repr(apis.music), dir(apis.music)[-2:]",
        "apis.music.pause()",
        "get_usr()",
        "globals()['get_' + 'user']()",
        "import __main__\ngetattr(__main__, 'get_' + 'user')()",
        "import sys\nsys._getframe().f_globals['get_' + 'user']()",
        "def main():\n    return [apis.music.stop(key) for key in 'abc']\nif __name__ == '__main__':\n    print(main())",
    ] {
        let (expected, result) = (small.run(source).await.unwrap(), large.run(source).await.unwrap());
        assert_eq!(observed(&result), observed(&expected), "{source}");
        assert_eq!((result.elapsed_ms / 200.0).round(), (expected.elapsed_ms / 200.0).round(), "{source}");
    }
    let session: Session = large.session();
    session.run("def last():\n    return filler199()").await.unwrap();
    assert_eq!(session.run("last() + apis.mail.send()").await.unwrap().value, "filler199apis.mail.send".into());
}
