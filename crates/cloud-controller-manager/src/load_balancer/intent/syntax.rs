//! The kinds of value that an annotation can have.

use std::net::IpAddr;

use azure_cloud::{
    family::Family,
    network::{IpTags, ProbeProtocol},
    tags::Tags,
};

use crate::load_balancer::notice::quoted;

pub trait Syntax: Sync {
    type Value;

    /// Completes "expected …".
    fn accepts(&self) -> String;

    /// `Ok(None)` is a value that means the same as no annotation.
    fn parse(&self, text: &str) -> Result<Option<Self::Value>, Refused>;

    /// Takes the place of [`Self::parse`] for a value that is empty or only spaces.
    fn parse_blank(&self, _text: &str) -> Result<Option<Self::Value>, Refused> {
        Ok(None)
    }

    /// How a value that is accepted is read, if its author is likely to expect something else.
    fn surprise(&self, _text: &str) -> Option<String> {
        None
    }
}

pub struct Refused;

pub fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

/// Live clusters depend on how strictly each boolean is read, so the three readings stay apart.
pub enum Flag {
    Exact,
    AnyCase,
    AnyCaseTrimmed,
}

impl Flag {
    fn is_on(&self, text: &str) -> bool {
        match self {
            Self::Exact => text == "true",
            Self::AnyCase => text.eq_ignore_ascii_case("true"),
            Self::AnyCaseTrimmed => text.trim().eq_ignore_ascii_case("true"),
        }
    }
}

impl Syntax for Flag {
    type Value = bool;

    fn accepts(&self) -> String {
        match self {
            Self::Exact => "`true`, in lower case with no spaces",
            Self::AnyCase => "`true`, with no spaces",
            Self::AnyCaseTrimmed => "`true`",
        }
        .into()
    }

    fn parse(&self, text: &str) -> Result<Option<bool>, Refused> {
        Ok(Some(self.is_on(text)))
    }

    fn surprise(&self, text: &str) -> Option<String> {
        let is_plain = self.is_on(text) || text.trim().eq_ignore_ascii_case("false");
        (!is_plain).then(|| format!("is read as false; to turn it on, write {}", self.accepts()))
    }
}

pub struct Integer {
    pub min: u16,
    pub max: u16,
    pub default: u16,
}

impl Syntax for Integer {
    type Value = u16;

    fn accepts(&self) -> String {
        format!("a whole number from {} to {} (default {})", self.min, self.max, self.default)
    }

    fn parse(&self, text: &str) -> Result<Option<u16>, Refused> {
        text.trim()
            .parse()
            .ok()
            .filter(|number| (self.min..=self.max).contains(number))
            .map(Some)
            .ok_or(Refused)
    }
}

/// Trimmed text, described by its field. Blank is the same as absent.
pub struct Text(pub &'static str);

impl Syntax for Text {
    type Value = String;

    fn accepts(&self) -> String {
        self.0.into()
    }

    fn parse(&self, text: &str) -> Result<Option<String>, Refused> {
        Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty()))
    }
}

/// Text that chooses an address. Spaces alone are refused: read as absent, they would release it.
pub struct Choice(pub &'static str);

impl Syntax for Choice {
    type Value = String;

    fn accepts(&self) -> String {
        self.0.into()
    }

    fn parse(&self, text: &str) -> Result<Option<String>, Refused> {
        Text(self.0).parse(text)
    }

    fn parse_blank(&self, text: &str) -> Result<Option<String>, Refused> {
        if text.is_empty() { Ok(None) } else { Err(Refused) }
    }
}

/// The name of an Azure resource, which becomes one segment of an id.
pub struct Name<S>(pub S);

impl<S: Syntax<Value = String>> Syntax for Name<S> {
    type Value = String;

    fn accepts(&self) -> String {
        self.0.accepts()
    }

    fn parse(&self, text: &str) -> Result<Option<String>, Refused> {
        if text.contains('/') || text.trim().len() > 360 { Err(Refused) } else { self.0.parse(text) }
    }

    fn parse_blank(&self, text: &str) -> Result<Option<String>, Refused> {
        self.0.parse_blank(text)
    }
}

pub struct DnsLabel;

impl Syntax for DnsLabel {
    type Value = String;

    fn accepts(&self) -> String {
        "a DNS label of letters, digits and hyphens, or nothing".into()
    }

    fn parse(&self, text: &str) -> Result<Option<String>, Refused> {
        let label = text.trim().to_lowercase();
        let is_label =
            label.len() <= 63 && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        if is_label { Ok(Some(label)) } else { Err(Refused) }
    }

    fn parse_blank(&self, text: &str) -> Result<Option<String>, Refused> {
        Ok(text.is_empty().then(String::new))
    }
}

pub struct Address(pub Family);

impl Syntax for Address {
    type Value = IpAddr;

    fn accepts(&self) -> String {
        format!("an {} address", self.0)
    }

    fn parse(&self, text: &str) -> Result<Option<IpAddr>, Refused> {
        text.trim().parse().ok().filter(|address| Family::of(*address) == self.0).map(Some).ok_or(Refused)
    }

    fn parse_blank(&self, text: &str) -> Result<Option<IpAddr>, Refused> {
        Choice("").parse_blank(text).map(|_| None)
    }
}

pub enum Separator {
    Commas,
    Spaces,
}

pub struct List<S>(pub S, pub Separator);

impl<S: Syntax> List<S> {
    pub fn items<'a>(&self, text: &'a str) -> Vec<&'a str> {
        match self.1 {
            Separator::Commas => text.split(',').map(str::trim).collect(),
            Separator::Spaces => text.split_whitespace().collect(),
        }
    }
}

impl<S: Syntax> Syntax for List<S> {
    type Value = Vec<S::Value>;

    fn accepts(&self) -> String {
        let separator = if matches!(self.1, Separator::Commas) { "commas" } else { "spaces" };
        format!("a list separated by {separator}, each {}", self.0.accepts())
    }

    fn parse(&self, text: &str) -> Result<Option<Self::Value>, Refused> {
        self.items(text)
            .into_iter()
            .filter_map(|item| self.0.parse(item).transpose())
            .collect::<Result<_, _>>()
            .map(Some)
    }

    fn surprise(&self, text: &str) -> Option<String> {
        let has_commas = matches!(self.1, Separator::Spaces) && text.contains(',');
        has_commas.then(|| "has commas, but this list is separated by spaces".into())
    }
}

pub struct AnyAddress;

impl Syntax for AnyAddress {
    type Value = IpAddr;

    fn accepts(&self) -> String {
        "an IP address".into()
    }

    fn parse(&self, text: &str) -> Result<Option<IpAddr>, Refused> {
        Text("").parse(text)?.map(|text| text.parse().map_err(|_| Refused)).transpose()
    }
}

/// `key=value,key=value`. Anything that is no such pair is skipped.
pub struct Pairs;

impl Pairs {
    /// Unlike resource tags, IP tags are told apart by their exact spelling.
    pub fn ip_tags(text: &str) -> IpTags {
        let pairs =
            text.split(',').filter_map(|item| item.split_once('=')).filter(|(_, tag)| !tag.contains('='));
        pairs.map(|(kind, tag)| (kind.trim().to_owned(), tag.trim().to_owned())).collect()
    }
}

impl Syntax for Pairs {
    type Value = Tags;

    fn accepts(&self) -> String {
        "`key=value` pairs separated by commas".into()
    }

    fn parse(&self, text: &str) -> Result<Option<Tags>, Refused> {
        Ok(Some(Tags::parse(text).0))
    }

    fn surprise(&self, text: &str) -> Option<String> {
        let skipped = Tags::parse(text).1.join(",");
        (!skipped.is_empty())
            .then(|| format!("has items that are no `key=value` pair and are skipped: {}", quoted(&skipped)))
    }
}

pub struct ProbeProtocolName;

impl Syntax for ProbeProtocolName {
    type Value = ProbeProtocol;

    fn accepts(&self) -> String {
        "`tcp`, `http` or `https`".into()
    }

    fn parse(&self, text: &str) -> Result<Option<ProbeProtocol>, Refused> {
        Ok(Some(ProbeProtocol::named(text.trim()).unwrap_or(ProbeProtocol::Tcp)))
    }

    fn surprise(&self, text: &str) -> Option<String> {
        ProbeProtocol::named(text.trim())
            .is_none()
            .then(|| format!("is read as `tcp`; expected {}", self.accepts()))
    }
}
