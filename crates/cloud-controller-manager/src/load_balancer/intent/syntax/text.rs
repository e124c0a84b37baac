//! Free text, resource names and DNS labels.

use super::definition::{ParseError, Syntax};

/// Trimmed text, described by its field. Blank is the same as absent.
pub struct Text(pub &'static str);

impl Syntax for Text {
    type Value = String;

    fn accepts(&self) -> String {
        self.0.into()
    }

    fn parse(&self, text: &str) -> Result<Option<String>, ParseError> {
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

    fn parse(&self, text: &str) -> Result<Option<String>, ParseError> {
        Text(self.0).parse(text)
    }

    fn parse_blank(&self, text: &str) -> Result<Option<String>, ParseError> {
        if text.is_empty() { Ok(None) } else { Err(ParseError) }
    }
}

/// The name of an Azure resource, which becomes one segment of an id.
pub struct Name<S>(pub S);

impl<S: Syntax<Value = String>> Syntax for Name<S> {
    type Value = String;

    fn accepts(&self) -> String {
        self.0.accepts()
    }

    fn parse(&self, text: &str) -> Result<Option<String>, ParseError> {
        if text.contains('/') || text.trim().len() > 360 { Err(ParseError) } else { self.0.parse(text) }
    }

    fn parse_blank(&self, text: &str) -> Result<Option<String>, ParseError> {
        self.0.parse_blank(text)
    }
}

pub struct DnsLabel;

impl Syntax for DnsLabel {
    type Value = String;

    fn accepts(&self) -> String {
        "a DNS label of letters, digits and hyphens, or nothing".into()
    }

    fn parse(&self, text: &str) -> Result<Option<String>, ParseError> {
        let label = text.trim().to_lowercase();
        let is_label =
            label.len() <= 63 && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        if is_label { Ok(Some(label)) } else { Err(ParseError) }
    }

    fn parse_blank(&self, text: &str) -> Result<Option<String>, ParseError> {
        Ok(text.is_empty().then(String::new))
    }
}
