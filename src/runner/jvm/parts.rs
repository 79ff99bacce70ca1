//! One translation that is started in several ways, as for the steps of a job.

use std::sync::Arc;

use anyhow::Result;

use super::{JavaBuild, JavaExecutor, Launch, Program, handed_over};
use crate::config::JavaConfig;
use crate::scenario::FileSpec;

impl JavaBuild {
    /// Adds a way to start the same classes. Each executor then has one for it among its `others`.
    pub fn and_also(self, config: &JavaConfig, files: &[FileSpec]) -> Result<Self> {
        let (files, [stdin_from, stdout_to]) = handed_over(files, config)?;
        let mut first = Arc::unwrap_or_clone(self.0);
        let mut other =
            Program { config: config.clone(), files, stdin_from, stdout_to, others: Vec::new(), ..first.clone() };
        match &mut other.launch {
            _ if !config.command.is_empty() => other.launch = Launch::Command,
            Launch::Jvm(compiled) | Launch::Spark(compiled, _) if config.main.is_some() => {
                compiled.main = compiled.classes.main(config.main.as_deref(), None)?
            }
            _ => {}
        }
        first.others.push(Self(Arc::new(other)));
        Ok(Self(Arc::new(first)))
    }

    pub(super) fn with_others(
        &self,
        mut first: JavaExecutor,
        start: fn(&Self) -> Result<JavaExecutor>,
    ) -> Result<JavaExecutor> {
        first.others = self.0.others.iter().map(start).collect::<Result<_>>()?;
        Ok(first)
    }
}
