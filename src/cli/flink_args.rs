//! The flags that say which job is meant.

use std::ffi::OsStr;

use clap::builder::{StringValueParser, TypedValueParser};
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, Command, Error};
use url::Url;

/// A JobManager's address, and the job that it names if it was copied from Flink's web UI.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub url: Url,
    pub job: Option<String>,
    /// The user wrote no scheme, and `http://` was assumed.
    is_bare: bool,
}

impl Address {
    /// Whether a secret would cross a network in clear although the user never asked for plain HTTP.
    pub fn exposes_secrets(&self) -> bool {
        self.is_bare && !self.url.host_str().is_some_and(crate::http::is_loopback)
    }
}

impl From<Url> for Address {
    fn from(url: Url) -> Self {
        Self { url, job: None, is_bare: false }
    }
}

/// Unlike clap's own errors, this parser's do not repeat the value, which may hold a password.
#[derive(Clone)]
pub struct Discreet<T>(pub fn(&str, ValueSource) -> Result<T, String>);

impl<T: Clone + Send + Sync + 'static> TypedValueParser for Discreet<T> {
    type Value = T;

    fn parse_ref(&self, command: &Command, arg: Option<&Arg>, value: &OsStr) -> Result<T, Error> {
        self.parse_ref_(command, arg, value, ValueSource::CommandLine)
    }

    fn parse_ref_(&self, command: &Command, arg: Option<&Arg>, value: &OsStr, source: ValueSource) -> Result<T, Error> {
        let text = StringValueParser::new().parse_ref(command, arg, value)?;
        self.0(&text, source).map_err(|refusal| command.clone().error(ErrorKind::ValueValidation, refusal))
    }
}

pub const ADDRESS: Discreet<Address> =
    Discreet(|text, _| address(text).map_err(|problem| format!("--url {problem}; write it as http://HOST:PORT")));

pub fn address(text: &str) -> Result<Address, String> {
    let is_bare = !text.contains("://");
    let text = if is_bare { format!("http://{text}") } else { text.to_owned() };
    let mut url = Url::parse(&text).map_err(|error| format!("is not a URL ({error})"))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err("must begin with http:// or https://".into());
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err("must hold no user or password".into());
    }
    let is_id = |part: &&str| part.len() == 32 && part.bytes().all(|digit| digit.is_ascii_hexdigit());
    let job = url.fragment().and_then(|route| route.split('/').find(is_id)).map(str::to_owned);
    url.set_fragment(None);
    url.set_query(None);
    Ok(Address { url, job, is_bare })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_works_as_people_paste_it() {
        let id = "0dabe1fa721008add94bc8d37b4c0eb3";
        assert_eq!(address("localhost:8081").unwrap().url.as_str(), "http://localhost:8081/");
        let pasted = address(&format!("https://localhost/flink/#/job/running/{id}/overview")).unwrap();
        assert_eq!((pasted.url.as_str(), pasted.job.as_deref()), ("https://localhost/flink/", Some(id)));
    }
}
