//! The machine whose arithmetic and ordering the COBOL follows.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Platform {
    /// GnuCOBOL as it is: quotients of 38 decimals, and ASCII order
    #[default]
    Gnucobol,
    /// IBM's intermediate precision, editing and EBCDIC order
    Zos,
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Zos { "zos" } else { "gnucobol" })
    }
}
