//! The licences of the linked crates. They are in the program, since it is installed without other files.

use std::fmt;

use serde::Serialize;

use crate::console::Report;

pub const NOTICES: Notices =
    Notices { status: "listed", notices: include_str!("../THIRD-PARTY-NOTICES") };

#[derive(Serialize)]
pub struct Notices {
    status: &'static str,
    notices: &'static str,
}

impl Report for Notices {}

impl fmt::Display for Notices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.notices)
    }
}
