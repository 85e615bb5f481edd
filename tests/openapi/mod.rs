//! OpenAPI documents and the HTTP tools under them, through the binary and a server that echoes each request.

mod documents;
mod requests;

use std::process::{Command, Stdio};

use serde_json::Value;

use crate::cli::support::{Ended, Folder, Running};

const SECRET: &str = "s3cr3t-0f-th3-h0st";

struct Site {
    folder: Folder,
    url: String,
    _server: Running,
}

impl Site {
    fn new() -> Self {
        let folder = Folder::new();
        folder.write("echo.py", include_str!("echo.py")).write("spec.yaml", include_str!("spec.yaml"));
        folder.write("requests.log", "");
        let mut python = Command::new("python3");
        python.arg("echo.py").current_dir(folder.path("")).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut server = Running::start(&mut python);
        Self { url: format!("http://127.0.0.1:{}", server.line().trim()), folder, _server: server }
    }

    fn configure(&self, text: &str) -> &Self {
        self.folder.write("site.toml", text);
        self
    }

    fn finish(&self, mut command: Command, variables: &[(&str, &str)]) -> Ended {
        for name in ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"] {
            command.env_remove(name).env_remove(name.to_lowercase());
        }
        Running::start(command.env("URL", &self.url).env("SECRET", SECRET).envs(variables.iter().copied())).finish()
    }

    fn run_with(&self, source: &str, variables: &[(&str, &str)]) -> Value {
        self.finish(self.folder.program(source, "--config site.toml --json"), variables).json()
    }

    fn value(&self, source: &str) -> Value {
        let mut result = self.run_with(source, &[]);
        assert_eq!(result["status"], "ok", "{source}: {}", result["error"]);
        result["value"].take()
    }

    fn refuses(&self, source: &str, cause: &str) {
        let error = self.run_with(source, &[])["error"].to_string();
        assert!(error.contains(cause), "{source}: {error}");
    }

    fn tools(&self) -> Ended {
        self.finish(self.folder.command("tools --config site.toml"), &[])
    }

    /// Each request's line, and the names of its unusual headers.
    fn requests(&self) -> Vec<String> {
        self.folder.read("requests.log").lines().map(Into::into).collect()
    }
}
