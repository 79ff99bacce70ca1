//! Who may ask: every request needs the token, a host name of ours, and no foreign origin.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};

use super::Server;
use super::api::Refusal;
use crate::data::hex;

const SECRET_BYTES: usize = 24;
/// For all but the page. A job can write its own report, so a report gets no script and no origin.
const POLICY: &str = "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'self'";

pub fn secret() -> Result<String> {
    let mut bytes = [0; SECRET_BYTES];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("no random numbers: {error}"))?;
    Ok(hex(&bytes).to_lowercase())
}

/// The token outlives a restart, so that open pages go on working.
pub fn token(path: &Path) -> Result<String> {
    let is_ours =
        |token: &String| token.len() == 2 * SECRET_BYTES && token.bytes().all(|byte| byte.is_ascii_hexdigit());
    if let Some(token) = fs::read_to_string(path).ok().map(|text| text.trim().to_owned()).filter(is_ours) {
        return Ok(token);
    }
    let token = secret()?;
    writeln!(OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path)?, "{token}")?;
    Ok(token)
}

pub fn query<'a>(uri: &'a Uri, name: &str) -> Option<&'a str> {
    uri.query()?.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}

pub async fn guard(State(server): State<Arc<Server>>, request: Request, next: Next) -> Response {
    let mut response = match check(&server, &request) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

fn check(server: &Server, request: &Request) -> Result<(), Refusal> {
    let text = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let (settings, host) = (&server.settings, text(header::HOST).unwrap_or_default());
    // Any port will do, because a tunnel changes it.
    let is_ours = |authority: Authority| {
        let (name, listening) = (authority.host().trim_matches(['[', ']']), settings.listen.ip().to_string());
        let allowed = settings.allow_host.iter().map(String::as_str);
        allowed.chain(["localhost", "127.0.0.1", "::1", &listening]).any(|known| known.eq_ignore_ascii_case(name))
    };
    if !host.parse().is_ok_and(is_ours) {
        let next_step = "use the address that the server printed, or start it with --allow-host";
        return Err(Refusal::new(StatusCode::FORBIDDEN, "the server does not go by this host name", next_step));
    }
    if text(header::ORIGIN).is_some_and(|origin| origin.split_once("://").is_none_or(|(_, from)| from != host)) {
        return Err(Refusal::new(
            StatusCode::FORBIDDEN,
            "the request comes from another site",
            "use the server's own page",
        ));
    }
    // Links and frames cannot send a header.
    let in_link = query(request.uri(), "token").filter(|_| request.method() == Method::GET);
    let given = text(header::AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer ")).or(in_link);
    // Comparing digests takes no longer for a nearly right token.
    if given.map(Sha256::digest) != Some(Sha256::digest(&server.token)) {
        let next_step = "open the address that the server printed, or send `Authorization: Bearer TOKEN`";
        return Err(Refusal::new(StatusCode::UNAUTHORIZED, "the access token is missing or wrong", next_step));
    }
    Ok(())
}
