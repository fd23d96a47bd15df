//! The only code that opens a socket: one POST, within one deadline, with one retry.

use std::io::Read;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use ureq::http::Response;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::route::Route;
use crate::time::Timestamp;

const MAX_REPLY_BYTES: u64 = 1024 * 1024;
const MAX_ERROR_BYTES: u64 = 8 * 1024;
/// Another attempt is made only if it would have this long.
pub const LEAST_ATTEMPT: Duration = Duration::from_millis(50);

/// Why a call gave no answers. Its name is what a record has.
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
    },
}

impl Failure {
    pub fn invalid(why: &str) -> Self {
        Self::InvalidReply(why.to_owned())
    }

    /// In our own words: a server's may hold anything, the key included.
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
            _ => Self::Network("the connection failed".to_owned()),
        }
    }
}

pub fn post(route: &Route, path: &str, body: &Value, deadline: Instant) -> Result<Value, Failure> {
    let (url, body) = (format!("{}{path}", route.base_url), body.to_string());
    let mut response = send(route, &url, &body, deadline)?;
    if matches!(response.status().as_u16(), 408 | 409 | 424 | 429 | 500..) {
        let delay = retry_after(&response);
        if delay.saturating_add(LEAST_ATTEMPT) < deadline.saturating_duration_since(Instant::now())
        {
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
        status => Err(Failure::Http {
            status,
            is_too_long: matches!(status, 400 | 413 | 422) && blames_length(response.body_mut()),
        }),
    }
}

fn send(
    route: &Route,
    url: &str,
    body: &str,
    deadline: Instant,
) -> Result<Response<Body>, Failure> {
    let left = deadline.checked_duration_since(Instant::now()).ok_or(Failure::Timeout)?;
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
    let config = Agent::config_builder()
        .timeout_global(Some(left))
        .max_redirects(0)
        .http_status_as_error(false)
        .tls_config(tls)
        .user_agent("o2b");
    // A proxy would read whatever is not encrypted.
    let agent = if route.is_direct { config.proxy(None) } else { config }.build().new_agent();
    let request = agent.post(url).content_type("application/json");
    let request = route
        .key
        .iter()
        .fold(request, |request, key| request.header("authorization", format!("Bearer {}", key.0)));
    Ok(request.send(body)?)
}

/// In seconds, or as a date.
fn retry_after(response: &Response<Body>) -> Duration {
    let header = response
        .headers()
        .get("retry-after")
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
        .trim();
    let until = || {
        chrono::DateTime::parse_from_rfc2822(header)
            .map(|at| (at.timestamp() - Timestamp::now().unix()).max(0) as f64)
    };
    let seconds = header.parse::<f64>().or_else(|_| until()).unwrap_or(0.0);
    Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX)
}

fn blames_length(body: &mut Body) -> bool {
    let mut bytes = Vec::new();
    // Whatever has arrived will do.
    let _ = body.as_reader().take(MAX_ERROR_BYTES).read_to_end(&mut bytes);
    let words = String::from_utf8_lossy(&bytes).to_lowercase().replace('_', " ");
    ["context length", "context size", "context window", "too long", "too many tokens"]
        .iter()
        .any(|sign| words.contains(sign))
}
