//! Requests and replies, free of any transport.

use std::collections::BTreeMap;
use std::time::Duration;

pub use hyper::Method;
use serde_json::Value;
use url::Url;

use super::api_versions::with_newest_version;
use super::id::Id;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: Method,
    pub path: String,
    pub query: BTreeMap<String, String>,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Request {
    /// `target` is a path with its query, or a whole URL such as a poll link.
    pub fn new(method: Method, target: &str) -> Self {
        let whole = Url::parse(target).ok();
        let target = whole.as_ref().map_or(target, |url| &url[url::Position::BeforePath..]);
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        Self {
            method,
            path: percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned(),
            query: url::form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
            headers: BTreeMap::new(),
            body: Vec::new(),
        }
    }

    pub fn get(id: &Id) -> Self {
        Self::to(Method::GET, id)
    }

    pub fn put(id: &Id, body: &Value) -> Self {
        Self::to(Method::PUT, id).with_body(body)
    }

    pub fn delete(id: &Id) -> Self {
        Self::to(Method::DELETE, id)
    }

    fn to(method: Method, id: &Id) -> Self {
        Self::new(method, &with_newest_version(id.as_str()))
    }

    pub fn with_body(mut self, body: &Value) -> Self {
        self.body = body.to_string().into_bytes();
        self
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(name.to_ascii_lowercase(), value.to_owned());
        self
    }

    pub(in crate::simulator) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    pub(in crate::simulator) fn parameter(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }
}

#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    /// Names are in lower case.
    pub headers: BTreeMap<&'static str, String>,
    /// Null stands for no body.
    pub body: Value,
    /// How long the client waits for it.
    pub delay: Duration,
}

impl Response {
    pub(in crate::simulator) fn new(status: u16, body: Value) -> Self {
        Self { status, headers: BTreeMap::new(), body, delay: Duration::ZERO }
    }

    pub(in crate::simulator) fn with_header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.insert(name, value.to_string());
        self
    }

    pub(in crate::simulator) fn with_retry_after(self, seconds: Option<u64>) -> Self {
        match seconds {
            Some(seconds) => self.with_header("retry-after", seconds),
            None => self,
        }
    }
}
