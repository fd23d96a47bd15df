//! The one HTTP client, and the guard that all text passes before it leaves.
//!
//! [`post`] makes one POST within one deadline, with one retry. What goes wrong is a [`Failure`].
//!
//! An adapter takes no state but a [`Cleared`] one. Private pages never get this far, as the index
//! does not hold them. Clearing is stricter than the redaction of what we store, since here a lost
//! git hash costs nothing.

use std::io::Read;
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use regex::{Captures, Regex};
use serde_json::Value;
use ureq::config::ConfigBuilder;
use ureq::http::Response;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;
use ureq::{Agent, Body};

use super::route::Route;
use crate::env::time::Timestamp;
use crate::text::{self, MASK, line};

const MAX_REPLY_BYTES: u64 = 1024 * 1024;
const MAX_ERROR_BYTES: u64 = 8 * 1024;
/// Another attempt is made only if it would have this long.
pub const LEAST_ATTEMPT: Duration = Duration::from_millis(50);

/// The wait before another attempt if the server names none, as in the vendors' own clients.
const BACKOFF: Duration = Duration::from_millis(500);

/// The most that is sent of any one string, after it is redacted.
const MAX_CHARS: usize = 2000;

/// A telling name, and then the rest of its line: a passphrase has spaces.
static ASSIGNED: LazyLock<Regex> = LazyLock::new(|| {
    let names = r"(?:api|access|secret|private)[ _-]?key|token|bearer|secret|authorization|pass(?:w(?:or)?d|phrase)|[_-]pass|pwd|credentials?";
    Regex::new(&format!(r#"(?i)((?:{names})["'*_`]*[ \t]*(?:::|=>|[:=])[ \t]*)[^\n]*"#))
        .expect("a tested pattern")
});
static LONG_RUN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[A-Za-z0-9+/_=-]{24,}").expect("a tested pattern"));
/// Whoever wrote a closing tag alone meant something before it to be private.
static UP_TO_CLOSING_TAG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?is)\A.*</private\s*>").expect("a tested pattern"));

/// Why a call gave no answers. `Display` gives the name that a record stores.
#[derive(Debug, Clone, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Failure {
    CostGate(String),
    /// Not even one candidate fits the route's limit.
    Budget,
    Timeout,
    Network(String),
    InvalidReply(String),
    /// `is_too_long` tells that the server blames the length of the input.
    #[strum(to_string = "http_{status}")]
    Http {
        status: u16,
        is_too_long: bool,
        /// The server's own words, which only a ping shows.
        said: String,
    },
}

impl Failure {
    pub fn invalid(why: &str) -> Self {
        Self::InvalidReply(why.to_owned())
    }

    /// What the server said of its refusal, cleared like anything that we send.
    pub fn servers_words(&self, route: &Route) -> Option<String> {
        let Self::Http { said, .. } = self else { return None };
        let json: Value = serde_json::from_str(said).unwrap_or_default();
        let places = [
            &json["error"]["message"],
            &json["message"],
            &json["Message"],
            &json["detail"],
            &json["error"],
        ];
        let message = places.into_iter().find_map(Value::as_str).unwrap_or(said);
        Some(line::brief(&redact_strictly(message, route), 300)).filter(|words| !words.is_empty())
    }

    /// The cause or the remedy, in our own words: a server's may hold anything, the key included.
    pub fn detail(&self, route: &Route) -> Option<String> {
        match self {
            Self::CostGate(why) | Self::Network(why) | Self::InvalidReply(why) => Some(why.clone()),
            Self::Http { status: 401 | 403, .. } => Some(format!(
                "check the key in {}",
                route.env_key.as_deref().unwrap_or("decision_model_env_key")
            )),
            Self::Http { is_too_long: true, .. } => {
                Some("the input is too long; lower decision_model_max_state_tokens".to_owned())
            }
            Self::Timeout => {
                Some("raise decision_model_timeout_ms if the model is slow".to_owned())
            }
            Self::Http { status: 404, .. } => {
                Some("check decision_model_base_url and the model's name".to_owned())
            }
            Self::Budget | Self::Http { .. } => None,
        }
    }
}

impl From<ureq::Error> for Failure {
    fn from(error: ureq::Error) -> Self {
        match error {
            ureq::Error::Timeout(_) => Self::Timeout,
            ureq::Error::BodyExceedsLimit(_) => Self::invalid("the reply is larger than 1 MiB"),
            ureq::Error::Io(cause) => Self::Network(cause.to_string()),
            ureq::Error::HostNotFound => Self::Network("the host was not found".to_owned()),
            ureq::Error::Rustls(cause) => Self::Network(format!("TLS failed: {cause}")),
            ureq::Error::ConnectProxyFailed(_) | ureq::Error::InvalidProxyUrl => {
                Self::Network("the proxy refused the connection".to_owned())
            }
            ureq::Error::Protocol(_) => Self::Network("the server does not speak HTTP".to_owned()),
            _ => Self::Network("the connection failed".to_owned()),
        }
    }
}

/// Posts `body` to the route and returns the JSON reply. A busy or failing server is tried once
/// more if there is time. Redirects are never followed.
pub fn post(route: &Route, path: &str, body: &Value, deadline: Instant) -> Result<Value, Failure> {
    let url = format!("{}{path}", route.base_url);
    let body = body.to_string();
    let mut response = send(route, &url, &body, deadline)?;
    if matches!(response.status().as_u16(), 408 | 409 | 424 | 429 | 500..) {
        let left = deadline.saturating_duration_since(Instant::now());
        let delay = retry_after(&response).unwrap_or(BACKOFF.min(left / 3));
        if delay.saturating_add(LEAST_ATTEMPT) < left {
            thread::sleep(delay);
            response = send(route, &url, &body, deadline)?;
        }
    }
    match response.status().as_u16() {
        200..300 => {
            let bytes = response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec();
            // The server has done the work, so it is not a failure of the network.
            let bytes = bytes.map_err(|cause| match cause.into() {
                Failure::Network(_) => Failure::invalid("the reply broke off"),
                other => other,
            })?;
            serde_json::from_slice(&bytes).map_err(|_| Failure::invalid("the reply is not JSON"))
        }
        300..400 => {
            Err(Failure::Network("the server redirects, which is never followed".to_owned()))
        }
        status => {
            let said = error_text(response.body_mut());
            Err(Failure::Http {
                status,
                is_too_long: matches!(status, 400 | 413 | 422) && blames_length(&said),
                said,
            })
        }
    }
}

/// What every request shares: the system's certificates, and the proxy that the environment names.
pub fn client() -> ConfigBuilder<AgentScope> {
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
    Agent::config_builder().tls_config(tls).user_agent("o2b")
}

fn send(
    route: &Route,
    url: &str,
    body: &str,
    deadline: Instant,
) -> Result<Response<Body>, Failure> {
    let left = deadline.checked_duration_since(Instant::now()).ok_or(Failure::Timeout)?;
    let config = client().timeout_global(Some(left)).max_redirects(0).http_status_as_error(false);
    // A proxy would read whatever is not encrypted.
    let config = if route.is_direct { config.proxy(None) } else { config }.build();
    if !route.is_direct && route.has_proxy && config.proxy().is_none() {
        return Err(Failure::Network(
            "the proxy that the environment names is not a valid URL".to_owned(),
        ));
    }
    let agent = config.new_agent();
    let request = agent.post(url).content_type("application/json");
    let request = route
        .key
        .iter()
        .fold(request, |request, key| request.header("authorization", format!("Bearer {}", key.0)));
    Ok(request.send(body)?)
}

/// How long the server asks us to wait. `Retry-After` has seconds or a date, and OpenAI's own header
/// milliseconds.
fn retry_after(response: &Response<Body>) -> Option<Duration> {
    let header = |name: &str| Some(response.headers().get(name)?.to_str().ok()?.trim());
    let millis = header("retry-after-ms").and_then(|millis| millis.parse::<f64>().ok());
    let seconds = millis.map(|millis| millis / 1000.0).or_else(|| {
        let after = header("retry-after")?;
        let until = chrono::DateTime::parse_from_rfc2822(after)
            .map(|at| (at.timestamp() - Timestamp::now().unix()) as f64);
        after.parse().ok().or(until.ok())
    })?;
    Some(Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX))
}

/// The start of an error's body. Whatever has arrived will do.
fn error_text(body: &mut Body) -> String {
    let mut bytes = Vec::new();
    let _ = body.as_reader().take(MAX_ERROR_BYTES).read_to_end(&mut bytes);
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Whether an error's body says that the input is too long.
fn blames_length(said: &str) -> bool {
    let words = said.to_lowercase().replace('_', " ");
    ["context length", "context size", "context window", "too long", "too many tokens"]
        .iter()
        .any(|sign| words.contains(sign))
}

/// Whether what follows `text` on its line would be masked.
pub fn names_a_secret(text: &str) -> bool {
    ASSIGNED.is_match(text)
}

/// A state that may be sent, since every string in it is redacted and shortened.
#[derive(Debug)]
pub struct Cleared(Value);

impl Cleared {
    pub fn new(mut state: Value, route: &Route) -> Self {
        text::each_string(&mut state, &|leaf| {
            line::shorten(&redact_strictly(leaf, route), MAX_CHARS)
        });
        Self(state)
    }

    pub fn state(&self) -> &Value {
        &self.0
    }
}

/// Ordinary redaction, and then the route's key, any value of a telling name, and whatever looks
/// random.
fn redact_strictly(text: &str, route: &Route) -> String {
    // Hidden characters go first, or one inside a secret would carry it past.
    let text = text::redact(&line::visible(text));
    let text = route.key.as_ref().map_or(text.clone(), |key| text.replace(&key.0, MASK));
    let text = UP_TO_CLOSING_TAG.replace(&text, MASK);
    let text = ASSIGNED.replace_all(&text, format!("${{1}}{MASK}"));
    let masked = |found: &Captures<'_>| {
        if looks_random(&found[0]) { MASK.to_owned() } else { found[0].to_owned() }
    };
    LONG_RUN.replace_all(&text, masked).into_owned()
}

/// Whether a long run may be a secret. A slug or a path has only short parts, and a name in camel
/// case has few capitals.
fn looks_random(run: &str) -> bool {
    let capitals = run.bytes().filter(u8::is_ascii_uppercase).count();
    let is_mixed = 4 * capitals > run.len() && run.contains(|c: char| c.is_ascii_lowercase());
    (is_mixed || run.contains(|c: char| c.is_ascii_digit()))
        && run.split(['-', '_', '/']).any(|part| part.len() >= 12)
}
