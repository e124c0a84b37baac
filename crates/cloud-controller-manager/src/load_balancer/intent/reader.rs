//! Typed reads of one Service's annotations.

use std::collections::BTreeMap;

use super::{
    annotations::{Annotation, PORT},
    syntax::{Flag, Integer, Syntax},
};
use crate::load_balancer::notice::quoted;

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    annotations: &'a BTreeMap<String, String>,
    /// Fills in the keys that name a port.
    port: u16,
}

impl<'a> Reader<'a> {
    pub fn new(annotations: &'a BTreeMap<String, String>) -> Self {
        Self { annotations, port: 0 }
    }

    pub fn for_port(self, port: u16) -> Self {
        Self { port, ..self }
    }

    pub fn key<S>(&self, annotation: &Annotation<S>) -> String {
        annotation.full_key().replace(PORT, &self.port.to_string())
    }

    pub fn text<S>(&self, annotation: &Annotation<S>) -> Option<&'a str> {
        self.annotations.get(&self.key(annotation)).map(String::as_str)
    }

    pub fn get<S: Syntax>(&self, annotation: &Annotation<S>) -> Result<Option<S::Value>, String> {
        let Some(text) = self.text(annotation) else { return Ok(None) };
        annotation.syntax.parse(text).map_err(|_| self.refusal(annotation))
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

    pub fn refusal<S: Syntax>(&self, annotation: &Annotation<S>) -> String {
        self.complaint(annotation, &format!("expected {}", annotation.syntax.accepts()))
    }

    pub fn complaint<S>(&self, annotation: &Annotation<S>, complaint: &str) -> String {
        format!(
            "annotation {} is {}: {complaint}",
            self.key(annotation),
            quoted(self.text(annotation).unwrap_or_default())
        )
    }
}
