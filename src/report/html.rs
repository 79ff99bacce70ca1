//! `report.html`: one file that needs nothing else.

use anyhow::Result;
use tera::{Context, Tera};

use super::{Finding, Report};

const TEMPLATE: &str = include_str!("templates/report.html");

impl Report {
    pub fn html(&self) -> Result<String> {
        let mut context = Context::new();
        context.insert("report", self);
        context.insert("headline", &self.headline());
        context.insert("titles", &self.findings.iter().map(Finding::title).collect::<Vec<_>>());
        Ok(Tera::one_off(TEMPLATE, &context, true)?)
    }
}
