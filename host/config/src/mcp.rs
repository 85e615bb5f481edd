//! Reads `[mcp.NAME]`, and later turns what each server lists into tools.
//!
//! Invariant: a tool's contract comes from the file alone. A server's hints become advice, unless `reads` vouches for
//! them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use pysolate_contract::ToolDef;
use pysolate_tools::mcp::{Address, Offer, Options, Protocol, Server, StartError};

use crate::contract;
use crate::error::{ConfigError, Fault};
use crate::identity::{self, Identity};
use crate::sections::{Group, Sections};
use crate::shared::Shared;
use crate::source::File;
use crate::table::{Entry, Table};

const KEYS: [&str; 12] = [
    "command",
    "env",
    "cwd",
    "url",
    "headers",
    "list_headers",
    "timeout",
    "start_timeout",
    "max_message",
    "protocol",
    "reads",
    "rate",
];
const PROTOCOL: [(&str, Protocol); 3] =
    [("auto", Protocol::Auto), ("discover", Protocol::Discover), ("initialize", Protocol::Initialize)];

/// A configuration's MCP servers. Each stops once its tools and every clone of this are dropped, or the process ends.
#[derive(Clone, Default)]
pub struct Servers {
    members: Vec<Member>,
    /// The file and its text, until its tables have been applied to the servers' tools.
    pending: Option<Arc<(PathBuf, String)>>,
}

#[derive(Clone)]
struct Member {
    name: String,
    server: Server,
    timeout: Duration,
    identity: Identity,
}

impl Servers {
    /// The name of a server whose tools the configuration lacks, because it has not been connected.
    pub fn unconnected(&self) -> Option<&str> {
        self.pending.as_ref().and(self.members.first()).map(|member| &*member.name)
    }

    /// Cancels the calls under way, and lets each server end in its own way, for a few seconds at most.
    /// Later calls fail. Any executor can await it.
    pub async fn close(&self) {
        join_all(self.members.iter().map(|member| member.server.close())).await;
    }

    pub(crate) fn read(groups: &[Group<'_>], file: &File<'_>, shared: &mut Shared<'_>) -> Result<Self, Fault> {
        let members = servers(groups).map(|group| Member::read(group, shared));
        let members: Vec<_> = members.collect::<Result<_, _>>()?;
        let pending = (!members.is_empty()).then(|| Arc::new((file.path.to_owned(), file.text.to_owned())));
        Ok(Self { members, pending })
    }

    pub(crate) fn reuse(&mut self, previous: &Self) {
        for member in &mut self.members {
            if let Some(old) =
                previous.members.iter().find(|it| it.name == member.name && it.identity == member.identity)
            {
                member.server = old.server.clone();
            }
        }
    }

    pub(crate) async fn connect(&mut self) -> Result<Vec<ToolDef>, ConfigError> {
        let Some((path, text)) = self.pending.as_deref() else { return Ok(Vec::new()) };
        let listings = self
            .members
            .iter()
            .enumerate()
            .map(|(index, member)| async move { member.server.connect().await.map_err(|error| (index, error)) });
        let listings = try_join_all(listings).await;
        let log = listings.as_ref().err().map(|(_, error)| error.log.clone()).unwrap_or_default();
        let tools = File::parse(text, path, &|_| None, |file| self.define(file, listings));
        let tools = tools.map_err(|error| ConfigError { log, ..error })?;
        self.pending = None;
        Ok(tools)
    }

    fn define(
        &self,
        file: &File<'_>,
        listings: Result<Vec<Vec<Offer>>, (usize, StartError)>,
    ) -> Result<Vec<ToolDef>, Fault> {
        let sections = Sections::read(&file.root)?;
        // A tenant has only some of the file's servers.
        let is_member = |group: &&Group<'_>| self.members.iter().any(|member| member.name == group.name);
        let groups: Vec<_> = servers(&sections.groups).filter(is_member).collect();
        let listings = listings.map_err(|(index, error)| {
            let entry = groups[index].entry;
            entry.fault(error.problem.about(format!("the MCP server {:?} cannot be used", entry.key)))
        })?;
        let mut tools = Vec::new();
        for ((member, group), offers) in self.members.iter().zip(groups).zip(listings) {
            let verbs: Vec<_> = offers.iter().map(Offer::name).collect();
            let reads = group.entry.table("")?.read("reads", contract::reads)?;
            tools.extend(group.adjust(&verbs, |index, name, layers| {
                let mut tool =
                    offers[index].define(name, layers.timeout()?.unwrap_or(member.timeout), layers.returns()?);
                tool.identity = Some(identity::of_member(&member.identity, verbs[index]));
                if let Some(reads) = reads.as_ref().filter(|_| offers[index].claims_read_only()) {
                    tool.contract = reads.clone();
                } else if offers[index].claims_read_only() && layers.get("effect").is_none() {
                    let advice = format!(
                        "Its server calls it read-only. To let all such tools start early, add a line like \
                         reads = \"30s\" under [mcp.{}].",
                        group.entry.key
                    );
                    tool.advice = Some(tool.advice.map_or(advice.clone(), |other| format!("{other} {advice}")));
                }
                Ok(Some(tool))
            })?);
        }
        Ok(tools)
    }
}

impl Member {
    fn read(group: &Group<'_>, shared: &mut Shared<'_>) -> Result<Self, Fault> {
        let (folder, env) = (shared.folder, shared.env);
        let table = group.entry.table("[mcp.NAME] above its keys")?;
        if let Some(entry) = table.get("args") {
            return Err(entry.fault(("unknown key \"args\"", "list the arguments after the program in command")));
        }
        let table = table.only(&KEYS)?;
        let mut options = Options::default();
        table.set("start_timeout", &mut options.start_timeout, Entry::timeout)?;
        table.set("max_message", &mut options.max_message, Entry::size)?;
        table.set("protocol", &mut options.protocol, |entry| entry.choice(&PROTOCOL))?;
        let server = Server::new(address(&table, folder)?, options, &mut shared.http, env).map_err(|error| {
            table.fault(Some(error.key), error.problem.about(format!("server {:?}", group.entry.key)))
        })?;
        let timeout = table.read("timeout", Entry::timeout)?.unwrap_or(contract::TIMEOUT);
        table.read("reads", contract::reads).and(table.read("rate", Entry::rate))?;
        group.proofread()?;
        Ok(Self { name: group.name.clone(), server, timeout, identity: identity::of(&table, Some(folder), shared) })
    }
}

fn servers<'a, 'b>(groups: &'a [Group<'b>]) -> impl Iterator<Item = &'a Group<'b>> {
    groups.iter().filter(|group| group.kind == "mcp")
}

fn address<'a>(table: &Table<'a>, folder: &'a Path) -> Result<Address<'a>, Fault> {
    let pairs = |key: &str| -> Result<Vec<_>, Fault> {
        let pairs = table.read(key, |entry| entry.table(&format!("{key} = {{ NAME = \"value\" }}")))?;
        pairs.into_iter().flat_map(|pairs| pairs.entries).map(|pair| Ok((pair.key, pair.text()?))).collect()
    };
    let refuse = |keys: &[&str], owner: &str| match keys.iter().find_map(|key| table.get(key)) {
        Some(entry) => Err(entry.fault((format!("only a server with a {owner} has {:?}", entry.key), "remove it"))),
        None => Ok(()),
    };
    match (table.get("command"), table.get("url")) {
        (Some(command), None) => {
            refuse(&["headers", "list_headers"], "url")?;
            let words = command.list("the program and each argument apart, as in [\"python3\", \"server.py\"]")?;
            let words = words.map(Entry::text).collect::<Result<_, _>>()?;
            Ok(Address::Command { words, env: pairs("env")?, cwd: table.read("cwd", Entry::text)?, folder })
        }
        (None, Some(url)) => {
            refuse(&["env", "cwd"], "command")?;
            Ok(Address::Url { url: url.text()?, headers: pairs("headers")?, list_headers: pairs("list_headers")? })
        }
        (Some(_), Some(url)) => Err(url.fault(("the server has both a command and a url", "remove one"))),
        (None, None) => {
            let problem =
                ("the server needs a command or a url", "add a line like command = [\"python3\", \"server.py\"]");
            Err(table.fault(None, problem))
        }
    }
}

impl fmt::Debug for Servers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.members.iter().map(|member| &member.name)).finish()
    }
}
