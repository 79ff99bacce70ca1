//! Connects the Java of a CICS program: every record reaches it as JSON, within a request.

use std::path::Path;

use anyhow::Result;

use crate::blocked::blocked;
use crate::compare::Forms;
use crate::config::{Config, FileConfig, FileFormat, Mapping};
use crate::encoding::Encoding;
use crate::program::Program;
use crate::program::cics::{Cics, Kind};
use crate::runner::jvm::{Exchange, JavaBuild};

/// The configuration with the format that the files have in the exchange, and the style of names that the turns have.
pub fn in_json(config: &Config, cics: &Cics) -> Result<Config> {
    let mut config = config.clone();
    let mut take = |name: &str| config.files.extract_if(.., |known, _| known.eq_ignore_ascii_case(name)).last();
    let sections: Vec<_> = cics.resources.iter().map(|each| take(&each.dd).unwrap_or_default().1).collect();
    let names = sections[0].names;
    for (resource, section) in cics.resources.iter().zip(sections).filter(|(each, _)| each.kind != Kind::Journal) {
        if section.format.is_some() || section.encoding.is_some() {
            let cause =
                format!("[files.{}] has a format or an encoding, and a CICS program's files are JSON", resource.dd);
            return Err(blocked(cause, "Remove that setting."));
        }
        config.files.insert(resource.dd.to_string(), FileConfig { format: Some(FileFormat::Jsonl), names, ..section });
    }
    Ok(config)
}

pub fn compile(config: &Config, program: &Program, cics: &Cics, forms: &Forms, logs: &Path) -> Result<JavaBuild> {
    if program.sql.database.is_some() && forms.database().is_none() {
        return Err(blocked(
            "the Java of a CICS program reaches its tables only through JDBC",
            "remove the setting that makes them files",
        ));
    }
    let config = in_json(config, cics)?;
    let mapping = Mapping::load(config.mapping.as_deref())?;
    let section = |name: &str| {
        let mut section = config.files.get(name).cloned().unwrap_or_default();
        section.mapping.extend(
            mapping.shared.iter().chain(mapping.of_file(name)).map(|(cobol, java)| (cobol.clone(), java.clone())),
        );
        section
    };
    let native = Encoding::Standard(super::read_options(&config)?.encoding.at_run_time());
    let exchange = Exchange::new(program, cics, &section, native)?;
    Ok(JavaBuild::with_database(super::candidate::source(&config)?, &config.java, &[], forms.database(), logs)?
        .through(exchange))
}
