//! Connects and logs in to the SMTP server, and puts its refusals in a program's terms.
//!
//! Invariant: the password crosses only TLS or the loopback interface, and is in no error.

use std::net::IpAddr;
use std::time::Duration;

use lettre::transport::smtp::Error;
use lettre::transport::smtp::authentication::{Credentials, Mechanism};
use lettre::transport::smtp::client::{AsyncSmtpConnection, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use pysolate_abi::Value;
use pysolate_contract::{Failure, FailureKind};
use tokio::net::TcpStream;
use tokio::sync::OnceCell;

use super::Security;
use super::stream::LineByLine;
use crate::common::{KeyError, blocking, quoted};

/// For the connection, the greeting, TLS and the login together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) struct Server {
    host: String,
    port: u16,
    security: Security,
    /// What the client calls itself. Servers refuse an address that is not its own, and a name that is no domain.
    greeting: ClientId,
    /// The user name and password.
    login: Option<(String, String)>,
    /// Made at the first connection, since it reads the system's roots.
    tls: OnceCell<TlsParameters>,
}

impl Server {
    pub fn new(
        address: &str,
        security: Option<Security>,
        login: Option<(String, String)>,
        domain: &str,
    ) -> Result<Self, KeyError> {
        let (host, port) = split(address).ok_or_else(|| {
            KeyError::new("server", ("\"server\" is not HOST or HOST:PORT", "write one like \"smtp.example.com:587\""))
        })?;
        let security = security.unwrap_or(if port == Some(465) { Security::Tls } else { Security::StartTls });
        let local = host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        if security == Security::Plain && !local {
            let problem = ("mail may go unprotected only to this machine", "use security = \"starttls\" or \"tls\"");
            return Err(KeyError::new("security", problem));
        }
        let port = port.unwrap_or(match security {
            Security::Tls => 465,
            Security::StartTls => 587,
            Security::Plain => 25,
        });
        let greeting = ClientId::Domain(domain.into());
        Ok(Self { host: host.to_owned(), port, security, greeting, login, tls: OnceCell::new() })
    }

    /// A connection that is ready for `MAIL`.
    pub async fn connect(&self) -> Result<AsyncSmtpConnection, Failure> {
        let late = |_| Err(unsent(format!("the mail server did not answer within {CONNECT_TIMEOUT:?}; try later")));
        tokio::time::timeout(CONNECT_TIMEOUT, self.log_in()).await.unwrap_or_else(late)
    }

    async fn log_in(&self) -> Result<AsyncSmtpConnection, Failure> {
        let mut connection = self.greet().await?;
        if let Some((username, password)) = self.login.clone() {
            let login = Credentials::new(username, password);
            // The server's own words are left out, since they may repeat the login in some encoding.
            connection.auth(&[Mechanism::Plain, Mechanism::Login], &login).await.map_err(|error| {
                let code = error.status().map(|code| format!(" ({code})")).unwrap_or_default();
                unsent(format!("the mail server did not accept the login{code}; ask the operator to check it"))
            })?;
        }
        Ok(connection)
    }

    async fn greet(&self) -> Result<AsyncSmtpConnection, Failure> {
        let (address, name) = ((&*self.host, self.port), &self.greeting);
        let unusable = |error: Error| match error.status() {
            Some(_) => self.refusal("the connection", &error),
            None if is_untrusted(&error) => {
                unsent("the mail server's certificate is not trusted; ask the operator to check it")
            }
            None => unsent("the mail server cannot be reached; try later, or ask the operator to check its settings"),
        };
        if self.security == Security::Tls {
            let tls = Some(self.tls().await?);
            return AsyncSmtpConnection::connect_tokio1(address, None, name, tls, None).await.map_err(unusable);
        }
        let stream = self.dial().await.map_err(|error| {
            unsent(format!("the mail server cannot be reached ({}); try later, or ask the operator", error.kind()))
        })?;
        let stream = Box::new(LineByLine::new(stream));
        let mut connection = AsyncSmtpConnection::connect_with_transport(stream, name).await.map_err(unusable)?;
        if self.security == Security::StartTls {
            if !connection.can_starttls() {
                return Err(unsent("the mail server does not offer STARTTLS; ask the operator to check its settings"));
            }
            connection.starttls(self.tls().await?, name).await.map_err(unusable)?;
        }
        Ok(connection)
    }

    async fn dial(&self) -> std::io::Result<TcpStream> {
        let addresses = tokio::net::lookup_host((&*self.host, self.port)).await?;
        let addresses: Vec<_> =
            addresses.filter(|it| self.security != Security::Plain || it.ip().is_loopback()).collect();
        let stream = TcpStream::connect(&addresses[..]).await?;
        // Otherwise the mark that ends a message waits for the acknowledgement of its body.
        stream.set_nodelay(true).map(|()| stream)
    }

    async fn tls(&self) -> Result<TlsParameters, Failure> {
        let host = self.host.clone();
        let unready = |_| unsent("TLS cannot be set up for the mail server; ask the operator to check its name");
        self.tls.get_or_try_init(|| blocking(0, move |_| TlsParameters::new(host).map_err(unready))).await.cloned()
    }

    /// The failure for a step that is known to have delivered nothing.
    pub fn refusal(&self, what: &str, error: &Error) -> Failure {
        let Some(code) = error.status() else { return unsent("the connection to the mail server broke; try again") };
        let mut words = std::error::Error::source(error).map(ToString::to_string).unwrap_or_default();
        if let Some((_, password)) = self.login.as_ref().filter(|(_, password)| !password.is_empty()) {
            words = words.replace(password, "[redacted]");
        }
        let (kind, fix) = match error.is_permanent() {
            true => (FailureKind::Definite, "change the message"),
            false => (FailureKind::Transient, "try later"),
        };
        let message = format!("nothing was sent: the mail server refused {what} with {code} {}; {fix}", quoted(&words));
        let detail = [("reason", "refused".into()), ("code", i64::from(u16::from(code)).into())];
        Failure::new(kind, message).with_detail(Value::dict(detail))
    }
}

fn is_untrusted(error: &(dyn std::error::Error + 'static)) -> bool {
    // An I/O error leaves what it wraps out of its sources.
    let wrapped = error.downcast_ref().and_then(std::io::Error::get_ref).map(|inner| inner as _);
    matches!(error.downcast_ref(), Some(rustls::Error::InvalidCertificate(_)))
        || wrapped.or(error.source()).is_some_and(is_untrusted)
}

fn unsent(problem: impl std::fmt::Display) -> Failure {
    let failure = Failure::new(FailureKind::Transient, format!("nothing was sent: {problem}"));
    failure.with_detail(Value::dict([("reason", "unavailable".into())]))
}

fn split(address: &str) -> Option<(&str, Option<u16>)> {
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, Some(port.parse().ok().filter(|port| *port != 0)?)),
        _ => (address, None),
    };
    match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(ip) => ip.parse::<IpAddr>().is_ok().then_some((ip, port)),
        None => {
            let is_name = !host.is_empty() && host.chars().all(|it| it.is_ascii_alphanumeric() || ".-_".contains(it));
            is_name.then_some((host, port))
        }
    }
}
