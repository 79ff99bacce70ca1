//! What differs between versions of the outside tools.

use std::env;
use std::sync::OnceLock;

use super::tools::{Tool, version_in};

/// What differs between builds of GnuCOBOL.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Gnucobol {
    /// Or older.
    pub is_3_1: bool,
    pub has_indexed_files: bool,
    /// Whether the C compiler that it names is not on this machine, as with conda's build.
    pub lacks_its_compiler: bool,
}

impl Gnucobol {
    pub fn installed() -> Self {
        static INSTALLED: OnceLock<Gnucobol> = OnceLock::new();
        *INSTALLED.get_or_init(|| {
            let finished = Tool::Cobc.command().and_then(|command| command.arg("--info").env("LC_ALL", "C").run());
            Self::described_by(&finished.map(|finished| finished.text()).unwrap_or_default())
        })
    }

    fn described_by(info: &str) -> Self {
        // A setting from the environment follows the one that was built in.
        let setting = |name: &str| {
            let mut settings = info.lines().rev().filter_map(|line| line.split_once(" : "));
            settings.find(|(key, _)| key.trim_end().ends_with(name))?.1.split_whitespace().next()
        };
        Self {
            is_3_1: version_in(info).is_none_or(|version| numbers(&version) < vec![3, 2]),
            has_indexed_files: setting("indexed file handler").or(setting("ISAM handler")) != Some("disabled"),
            lacks_its_compiler: env::var_os("COB_CC").is_none()
                && setting("COB_CC").is_some_and(|compiler| which::which(compiler).is_err()),
        }
    }
}

/// For `doctor`: what the installed version of a tool cannot do.
pub(super) fn limits(tool: Tool) -> Vec<&'static str> {
    let Some(version) = tool.version().map(numbers) else { return Vec::new() };
    let release = version.iter().copied().chain([0]).take(2).collect::<Vec<_>>();
    let limits = match tool {
        Tool::Cobc => vec![
            (release < vec![3, 1], "is too old: 3.1 and 3.2 are supported"),
            (release > vec![3, 2], "is not tested: 3.1 and 3.2 are"),
            (release == [3, 2], "is predicted less well than 3.1, and has defects of its own: see docs/cobol.md"),
            (
                !Gnucobol::installed().has_indexed_files,
                "cannot run programs with indexed (VSAM) files: it was built without them",
            ),
        ],
        Tool::Java => vec![
            (version[0] < 11, "is too old: 11 or later is needed"),
            (version[0] < 16, "cannot run Java that uses JDBC: 16 or later is needed"),
            (
                version[0] > 17,
                "cannot have its coverage measured by Debian's JaCoCo: name a newer one in `jacoco_jars`",
            ),
        ],
        _ => Vec::new(),
    };
    limits.into_iter().filter_map(|(applies, limit)| applies.then_some(limit)).collect()
}

fn numbers(version: &str) -> Vec<u32> {
    version.split(['.', '-', '_', '+']).map(|part| part.parse().unwrap_or(0)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_of_gnucobol_is_known_by_its_info() {
        let info = "cobc (GnuCOBOL) 3.2.0\nCOB_CC                   : /gone/cc\nindexed file handler     : disabled\n";
        let lacks_its_compiler = env::var_os("COB_CC").is_none();
        assert_eq!(
            Gnucobol::described_by(info),
            Gnucobol { is_3_1: false, has_indexed_files: false, lacks_its_compiler }
        );
        let info = "cobc (GnuCOBOL) 3.1.2.0\nCOB_CC                   : sh -x\nindexed file handler     : BDB\n";
        assert_eq!(
            Gnucobol::described_by(info),
            Gnucobol { is_3_1: true, has_indexed_files: true, lacks_its_compiler: false }
        );
    }
}
