//! IP addresses.

use std::net::IpAddr;

use azure_cloud::family::Family;

use super::{
    definition::{ParseError, Syntax},
    text::{Choice, Text},
};

pub struct Address(pub Family);

impl Syntax for Address {
    type Value = IpAddr;

    fn accepts(&self) -> String {
        format!("an {} address", self.0)
    }

    fn parse(&self, text: &str) -> Result<Option<IpAddr>, ParseError> {
        text.trim().parse().ok().filter(|address| Family::of(*address) == self.0).map(Some).ok_or(ParseError)
    }

    fn parse_blank(&self, text: &str) -> Result<Option<IpAddr>, ParseError> {
        Choice("").parse_blank(text).map(|_| None)
    }
}

pub struct AnyAddress;

impl Syntax for AnyAddress {
    type Value = IpAddr;

    fn accepts(&self) -> String {
        "an IP address".into()
    }

    fn parse(&self, text: &str) -> Result<Option<IpAddr>, ParseError> {
        Text("").parse(text)?.map(|text| text.parse().map_err(|_| ParseError)).transpose()
    }
}
