//! Typed reads of one Service's annotations.

use std::collections::BTreeMap;

use super::{
    annotations::{Annotation, PORT, PREFIX},
    syntax::{Flag, Integer, Syntax, is_blank},
};
use crate::load_balancer::notice::quoted;

#[derive(Clone, Copy)]
pub struct AnnotationValues<'a> {
    values: &'a BTreeMap<String, String>,
    /// Fills in the keys that name a port.
    port: u16,
}

impl<'a> AnnotationValues<'a> {
    pub fn new(values: &'a BTreeMap<String, String>) -> Self {
        Self { values, port: 0 }
    }

    pub fn for_port(self, port: u16) -> Self {
        Self { port, ..self }
    }

    pub fn all(&self) -> impl Iterator<Item = (&'a String, &'a String)> + use<'a> {
        self.values.iter()
    }

    pub fn key<S>(&self, annotation: &Annotation<S>) -> String {
        annotation.full_key().replace(PORT, &self.port.to_string())
    }

    /// Blank counts as absent, since emptying a value is how a chart's default is undone.
    pub fn text<S>(&self, annotation: &Annotation<S>) -> Option<&'a str> {
        self.verbatim(annotation).filter(|text| !is_blank(text))
    }

    /// Even if it is blank.
    pub fn verbatim<S>(&self, annotation: &Annotation<S>) -> Option<&'a str> {
        self.values.get(&self.key(annotation)).map(String::as_str)
    }

    /// Whether a key, given without the common prefix, has a value that is not blank.
    pub fn has(&self, key: &str) -> bool {
        let key = format!("{PREFIX}{}", key.replace(PORT, &self.port.to_string()));
        self.values.get(&key).is_some_and(|text| !is_blank(text))
    }

    /// `None` if it is absent. The error is the message for the Service's owner.
    pub fn get<S: Syntax>(&self, annotation: &Annotation<S>) -> Result<Option<S::Value>, String> {
        let Some(text) = self.verbatim(annotation) else { return Ok(None) };
        let syntax = &annotation.syntax;
        let value = if is_blank(text) { syntax.parse_blank(text) } else { syntax.parse(text) };
        value.map_err(|_| self.syntax_error(annotation))
    }

    /// For what must be known even of an invalid Service. [`Self::get`] reports the mistake.
    pub fn lenient<S: Syntax>(&self, annotation: &Annotation<S>) -> Option<S::Value> {
        self.get(annotation).ok().flatten()
    }

    pub fn is_on(&self, annotation: &Annotation<Flag>) -> bool {
        self.lenient(annotation) == Some(true)
    }

    pub fn number(&self, annotation: &Annotation<Integer>) -> Result<u16, String> {
        Ok(self.get(annotation)?.unwrap_or(annotation.syntax.default))
    }

    /// The first of two annotations that is set.
    pub fn either<S: Syntax>(
        &self,
        first: &Annotation<S>,
        second: &Annotation<S>,
    ) -> Result<Option<S::Value>, String> {
        self.get(first)?.map_or_else(|| self.get(second), |value| Ok(Some(value)))
    }

    /// The message for a value that does not parse.
    pub fn syntax_error<S: Syntax>(&self, annotation: &Annotation<S>) -> String {
        self.complaint(annotation, &format!("expected {}", annotation.syntax.accepts()))
    }

    /// A message that names the annotation and its value.
    pub fn complaint<S>(&self, annotation: &Annotation<S>, complaint: &str) -> String {
        format!(
            "annotation {} is {}: {complaint}",
            self.key(annotation),
            quoted(self.verbatim(annotation).unwrap_or_default())
        )
    }
}
