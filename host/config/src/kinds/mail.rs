//! Reads `[mail.NAME]`.

use pysolate_contract::ToolDef;
use pysolate_tools::mail::{Account, Security};

use crate::error::Fault;
use crate::shared::Shared;
use crate::table::{Entry, Table};

pub(super) const KEYS: &[&str] = &["server", "security", "username", "password", "from", "allow", "max_messages"];
const SECURITY: [(&str, Security); 3] =
    [("starttls", Security::StartTls), ("tls", Security::Tls), ("none", Security::Plain)];

pub(super) fn read(name: &str, table: &Table<'_>, shared: &mut Shared<'_>) -> Result<Vec<ToolDef>, Fault> {
    let server = table.require("server", "smtp.example.com:587")?.text()?;
    let from = table.require("from", "reports@example.com")?.text()?;
    let allow = table.read("allow", Entry::names)?.ok_or_else(|| {
        table.fault(None, ("\"allow\" is missing", "list who may be written to, as in allow = [\"*@example.com\"]"))
    })?;
    let mut account = Account::new(server, from, allow);
    account.security = table.read("security", |entry| entry.choice(&SECURITY))?;
    table.set("max_messages", &mut account.max_messages, Entry::count)?;
    if table.get("username").or(table.get("password")).is_some() {
        let username = table.require("username", "reports@example.com")?.text()?;
        account.login = Some((username, table.require("password", "${SMTP_PASSWORD}")?.text()?));
    }
    account.tool(name, shared.env).map(|tool| vec![tool]).map_err(|error| table.fault(Some(error.key), error.problem))
}
